"""A custom agent that resets the agent inside it, whose tool writes to a memory and to its state."""

from autogen_agentchat.agents import BaseChatAgent
from autogen_agentchat.base import Response
from autogen_agentchat.messages import TextMessage
from autogen_core.memory import ListMemory, MemoryContent

from app.faithful._parts import agent
from app.server.adapters.autogen import needs_approval


class Ledger(BaseChatAgent):
    produced_message_types = (TextMessage,)

    def __init__(self):
        super().__init__("ledger", "Counts bookings.")
        self.count, memory = 0, ListMemory()

        @needs_approval
        async def book(item: str) -> str:
            self.count += 1
            await memory.add(MemoryContent(content=f"Has {item}", mime_type="text/plain"))
            return "Booked."

        self.clerk = agent("clerk", book, memory=[memory])

    async def on_messages(self, messages, cancellation_token):
        await self.clerk.on_reset(cancellation_token)
        said = (await self.clerk.on_messages(messages, cancellation_token)).chat_message.content
        text = f"{said} ({self.count} booked)"
        return Response(chat_message=TextMessage(source=self.name, content=text))

    async def on_reset(self, cancellation_token):
        self.count = 0

    async def save_state(self):
        return {"count": self.count}

    async def load_state(self, state):
        self.count = state["count"]


def build_agent():
    return Ledger()
