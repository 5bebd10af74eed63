"""A memory store that has the model pick facts out of each exchange."""

from strands import Agent
from strands.storage import LocalFileStorage
from strands.vended_memory_stores.file_memory_store import FileMemoryStore

from app.model import get_model
from app.oracle import Ask


def build_agent():
    store = FileMemoryStore(name="learnt", storage=LocalFileStorage("learnt"), extraction=True)
    return Agent(get_model(), memory_manager={"stores": [store]})


CONVERSATION = [Ask("I cannot eat walnuts", "I see.", '[{"content": "Allergic to walnuts"}]')]
