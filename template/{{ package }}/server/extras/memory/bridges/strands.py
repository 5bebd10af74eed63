"""Keeps the entries of a Strands memory store in the caller's memory."""

from hashlib import sha256
from typing import Any

from strands.memory import MemoryEntry, SearchOptions

from ....core.context import current_turn

DEFAULT_RESULTS = 10


def bind(store: Any) -> None:
    """The store may be one that all turns use, so each call finds its own user."""
    namespace = ("strands", store.name)

    async def search(query: str, options: SearchOptions | None = None) -> list[MemoryEntry]:
        limit = (options or {}).get("max_search_results") or store.max_search_results
        found = await current_turn().memory.search(query, namespace, limit or DEFAULT_RESULTS)
        return [MemoryEntry(item.text, metadata=item.value) for item in found]

    async def add(content: str, metadata: dict[str, Any] | None = None) -> str:
        key = sha256(content.strip().encode(errors="replace")).hexdigest()[:32]  # no repeats
        return current_turn().memory.put(content, value=metadata, namespace=namespace, key=key).id

    _ = current_turn().memory  # raises if there is no user, which the manager would swallow
    store.search, store.add = search, add
