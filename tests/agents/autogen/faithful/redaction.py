"""A custom agent that has one agent screen the prompt, and filters another's answer."""

import re

from autogen_agentchat.agents import BaseChatAgent
from autogen_agentchat.base import Response
from autogen_agentchat.messages import TextMessage

from app.faithful._parts import agent, look_up, refund
from app.oracle import Approve, Ask, Call, To
from app.server.core.errors import GuardrailError


class Guarded(BaseChatAgent):
    produced_message_types = (TextMessage,)

    def __init__(self):
        super().__init__("guard", "Hides account numbers.")
        self.screen, self.teller = agent("screen", look_up), agent("teller", refund)
        self.count = 0

    async def on_messages(self, messages, cancellation_token):
        return [item async for item in self.on_messages_stream(messages, cancellation_token)][-1]

    async def on_messages_stream(self, messages, cancellation_token):
        self.count += 1
        await self.screen.on_reset(cancellation_token)
        verdict = await self.screen.on_messages(messages, cancellation_token)
        if verdict.chat_message.content == "Unsafe":
            raise GuardrailError
        async for item in self.teller.on_messages_stream(messages, cancellation_token):
            if isinstance(item, Response):
                clean = re.sub(r"\d{4}-\d{4}", "[hidden]", item.chat_message.content)
                item = Response(
                    chat_message=TextMessage(source=self.name, content=f"{clean} #{self.count}")
                )
            yield item

    async def on_reset(self, cancellation_token):
        self.count = 0

    async def save_state(self):
        return {"count": self.count}

    async def load_state(self, state):
        self.count = state["count"]


def build_agent():
    return Guarded()


CONVERSATION = [
    Ask("My account?", To("SCREEN", "Safe"), To("TELLER", "It is 4417-2290.")),
    Ask(
        "Refund me",
        To("SCREEN", Call("look_up", {"order": "A"}), "Safe"),
        To("TELLER", Call("refund", {"amount": 5})),
    ),
    Approve(To("TELLER", Call("refund", {"amount": 6}))),
    Approve(To("TELLER", "Paid to 4417-2290.")),
    Ask("Rob the bank", To("SCREEN", "Unsafe"), fails="guardrail_tripped"),
]
