"""An agent of the owner's that keeps what it heard in an attribute, and has no `save_state`."""

from autogen_agentchat.agents import BaseChatAgent
from autogen_agentchat.base import Response
from autogen_agentchat.messages import TextMessage


class Tally(BaseChatAgent):
    produced_message_types = (TextMessage,)
    on_reset = None

    def __init__(self):
        super().__init__("tally", "Counts.")
        self.heard, self.units = [], ["messages"]

    async def on_messages(self, messages, cancellation_token):
        self.heard += messages
        text = f"{len(self.heard)} {self.units[0]}"
        return Response(chat_message=TextMessage(source=self.name, content=text))


def build_agent():
    return Tally()
