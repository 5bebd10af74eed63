"""A MemoryManager with its tool and injection, beside a read-only store and the owner's own."""

from strands import Agent
from strands.memory import MemoryEntry, MemoryManager
from strands.storage import LocalFileStorage
from strands.vended_memory_stores.file_memory_store import FileMemoryStore

from app.model import get_model
from app.oracle import Ask, Call, ran


class Handbook:
    name, description, max_search_results, extraction, writable = "handbook", None, 1, None, False

    async def search(self, query, options=None):
        return [MemoryEntry("Boats need lights.")] if "boat" in query else []


class Diary(Handbook):
    name, writable, per_user = "diary", True, True

    async def search(self, query, options=None):
        return []

    async def add(self, content, metadata=None):
        ran("diary", content=content)


FACTS = FileMemoryStore(name="facts", storage=LocalFileStorage("facts"))


def build_agent():
    memory = MemoryManager([FACTS, Handbook(), Diary()], add_tool_config=True)
    return Agent(get_model(), memory_manager=memory)


CONVERSATION = [
    Ask("Note this", Call("add_memory", {"entries": ["My boat is Heron"]}), "Noted."),
    Ask("What is my boat called?", "Heron.", session="second"),
]
