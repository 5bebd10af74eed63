"""The bridge's own Memory, and a helper's ListMemory that start-up cannot see."""

from autogen_core.memory import ListMemory, MemoryContent

from app.faithful._parts import agent
from app.server.extras.memory.bridges.autogen import UserMemory

facts, diary = UserMemory(limit=2), ListMemory("diary")
biographer = agent("biographer", memory=[diary])


async def keep(text: str) -> str:
    """Keep a fact."""
    await facts.add(MemoryContent(content=text, mime_type="text/plain", metadata={"n": 1}))
    [found] = (await facts.query(text)).results
    return f"{found.content} {found.metadata}"


async def confide(text: str) -> str:
    """Tell the biographer."""
    await diary.add(MemoryContent(content=text, mime_type="text/plain"))
    return (await biographer.run(task="Write")).messages[-1].to_text()


def build_agent():
    return agent("clerk", keep, confide, memory=[facts])
