"""The guide's ListMemory at module level, beside the two other ways to have a Memory."""

from autogen_core.memory import ListMemory, Memory, MemoryContent
from autogen_core.models import SystemMessage

from app.faithful._parts import agent, refund
from app.oracle import Approve, Ask, Call
from app.server.adapters.autogen import shared_memory

preferences = ListMemory("preferences", [MemoryContent(content="Be kind", mime_type="text/plain")])


class Handbook(Memory):
    query = add = clear = close = None

    async def update_context(self, model_context):
        await model_context.add_message(SystemMessage(content="We open at nine."))


async def prefer(text: str) -> str:
    """Keep a preference."""
    await preferences.add(MemoryContent(content={"likes": text}, mime_type="application/json"))
    return "Kept."


async def forget() -> str:
    """Forget the preferences."""
    await preferences.clear()
    return "Forgotten."


def build_agent():
    return agent("clerk", prefer, forget, refund, memory=[preferences, shared_memory(Handbook())])


CONVERSATION = [Ask("Refund me", Call("refund", {"amount": 5})), Approve("Paid.")]
