"""What tools see of a user's memory. The extra `memory` keeps it."""

from dataclasses import dataclass
from typing import Any, Protocol

NO_MEMORY = (
    "This needs the extra `memory`, which keeps data for each user. Commit your work, then choose "
    "it in: uvx copier update --defaults --ask extras"
)
Namespace = tuple[str, ...]


@dataclass(frozen=True)
class Item:
    id: str
    text: str
    """What a search looks through."""
    value: Any
    """A JSON value kept with it."""
    namespace: Namespace
    key: str
    created_at: int
    """Microseconds since 1970."""
    updated_at: int


class Memory(Protocol):
    """One user's items, with this turn's writes among them. Safe to use from a tool's thread."""

    def put(
        self, text: str, *, value: Any = None, namespace: Namespace = (), key: str | None = None
    ) -> Item:
        """Add an item, or replace the one with this namespace and key. ToolError if it is full."""

    def get(self, key: str, namespace: Namespace = ()) -> Item | None: ...

    def items(self, namespace: Namespace = ()) -> list[Item]:
        """Those in the namespace or below it, oldest first."""

    def delete(self, item_id: str) -> bool: ...

    async def search(self, query: str, namespace: Namespace = (), limit: int = 10) -> list[Item]:
        """Those of `items(namespace)` that share words with the query, best first."""
