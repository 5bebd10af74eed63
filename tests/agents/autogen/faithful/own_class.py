"""An agent of the owner's class, made at module level, which keeps its own notes."""

import sys

from autogen_agentchat.agents import AssistantAgent

from app.model import get_model
from app.oracle import Ask, ran


class Clerk(AssistantAgent):
    def __init__(self):
        super().__init__("clerk", get_model())
        self.heard = []

    async def on_messages_stream(self, messages, cancellation_token):
        self.heard += [message.content for message in messages]
        ran("heard", so_far=self.heard)
        async for event in super().on_messages_stream(messages, cancellation_token):
            yield event

    async def save_state(self):
        return {"heard": self.heard}

    async def load_state(self, state):
        self.heard = state["heard"]


CLERK = Clerk()


def build_agent():
    return Clerk() if "app.main" not in sys.modules else CLERK  # bare, each has their own


CONVERSATION = [Ask("One", "Yes."), Ask("Other", "Hm.", user="ben"), Ask("Two", "Again.")]
