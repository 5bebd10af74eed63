"""A module-level store that is filled at import, and used by name from a tool."""

import json

from langchain.agents import create_agent
from langgraph.store.memory import InMemoryStore

from app.model import get_model
from app.oracle import Ask, Call

store = InMemoryStore()
store.put(("notes", "shop"), "hours", {"text": "Open at nine", "stars": 1})


def keep(key: str, text: str, stars: int) -> str:
    """Keep a note."""
    store.put(("notes", "own"), key, {"text": text, "stars": stars})
    return str(store.get(("notes", "own"), key).value)


async def drop(shelf: str, key: str) -> str:
    """Delete a note."""
    await store.adelete(("notes", shelf), key)
    return str(await store.aget(("notes", shelf), key))


def find(stars: int = 0, query: str | None = None, limit: int = 10) -> str:
    """List notes, and the shelves."""
    found = store.search(("notes",), query=query, filter={"stars": {"$gte": stars}}, limit=limit)
    return json.dumps([[item.key for item in found], store.list_namespaces(prefix=("notes",))])


async def best(query: str) -> str:
    """The note that fits best, found in both ways."""
    found = await store.asearch(("notes",), query=query), store.search(("notes",), query=query)
    return json.dumps([[items[0].key for items in found]])


def build_agent():
    return create_agent(get_model(), [keep, drop, find, best], store=store)


CONVERSATION = [
    Ask("Note", Call("keep", {"key": "boat", "text": "Heron", "stars": 5}), Call("find"), "Kept."),
    Ask("The best", Call("find", {"stars": 3}), "The boat.", session="second"),
    Ask("Drop", Call("drop", {"shelf": "shop", "key": "hours"}), "Dropped."),
    Ask("My boat?", Call("best", {"query": "Heron"}), "The boat.", session="second"),
]
