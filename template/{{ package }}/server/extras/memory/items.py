"""A user's items as one turn sees them: what was stored when it began, and its own writes."""

import copy
import hashlib
import json
import secrets
import threading
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from ...core.errors import ToolError
from ...core.memory import Item, Namespace
from ...core.settings import MIB, Count, EnvSettings
from ...sessions.views import now
from .search import Ranker


@dataclass(frozen=True)
class Entry:
    item: Item
    line: bytes
    """The item as it is stored, and as it counts against the limit."""

    @classmethod
    def parse(cls, line: bytes) -> "Entry":
        fields = json.loads(line)
        return cls(Item(**fields | {"namespace": tuple(fields["namespace"])}), line)

    @classmethod
    def of(cls, item: Item) -> "Entry":
        text = json.dumps(vars(item), ensure_ascii=False, allow_nan=False, separators=(",", ":"))
        return cls.parse(text.encode(errors="replace"))  # a lone surrogate would fail a model call


Writes = Mapping[str, Entry | None]
"""By item id. None deletes."""


def size_of(entries: Iterable[Entry]) -> int:
    return sum(len(entry.line) for entry in entries)


class Limits(EnvSettings):
    memory_max_items: Count = 1000
    memory_max_bytes: Count = 4 * MIB

    def refusal(self, before: tuple[int, int], after: tuple[int, int]) -> str | None:
        """Each is a count and bytes. Memory that is over a lowered limit may still shrink."""
        if after[0] > max(before[0], self.memory_max_items):
            limit = f"{self.memory_max_items} items (AGENT_MEMORY_MAX_ITEMS)"
        elif after[1] > max(before[1], self.memory_max_bytes):
            limit = f"{self.memory_max_bytes} bytes (AGENT_MEMORY_MAX_BYTES)"
        else:
            return None
        return (
            f"The user's memory has no room for this, so it was not kept. It holds up to {limit}. "
            "The user can delete items to make room."
        )


class TurnMemory:
    def __init__(self, stored: Iterable[Entry], limits: Limits, ranker: Ranker) -> None:
        self._entries = {entry.item.id: entry for entry in stored}
        self._size = size_of(self._entries.values())
        self._writes: dict[str, Entry | None] = {}
        self._limits = limits
        self._ranker = ranker
        self._lock = threading.Lock()
        self._closed = False

    def put(
        self, text: str, *, value: Any = None, namespace: Namespace = (), key: str | None = None
    ) -> Item:
        key = secrets.token_hex(12) if key is None else key
        if not all(isinstance(each, str) for each in (text, key, *_checked(namespace))):
            raise TypeError("an item's text, key and namespace must be strings")
        item_id = _item_id(key, namespace)
        with self._lock:
            old, at = self._entries.get(item_id), now()
            created_at = old.item.created_at if old else at
            entry = Entry.of(Item(item_id, text, value, namespace, key, created_at, at))
            count, size = len(self._entries), self._size
            after = count + (old is None), size + len(entry.line) - (len(old.line) if old else 0)
            if refusal := self._limits.refusal((count, size), after):
                raise ToolError(refusal)
            self._write(item_id, entry)
            self._entries[item_id], self._size = entry, after[1]
        return _private(entry.item)

    def get(self, key: str, namespace: Namespace = ()) -> Item | None:
        entry = self._entries.get(_item_id(key, _checked(namespace)))
        return _private(entry.item) if entry else None

    def items(self, namespace: Namespace = ()) -> list[Item]:
        return list(map(_private, self._below(namespace)))

    def delete(self, item_id: str) -> bool:
        with self._lock:
            if item_id not in self._entries:
                return False
            self._write(item_id, None)
            self._size -= len(self._entries.pop(item_id).line)
            return True

    async def search(self, query: str, namespace: Namespace = (), limit: int = 10) -> list[Item]:
        newest_first = self._below(namespace)[::-1]  # which settles a tie
        places = await self._ranker.rank(query, [item.text for item in newest_first])
        return [_private(newest_first[place]) for place in places[:limit]]

    def close(self) -> Writes:
        """The turn's writes. A later one could not be saved, so it raises."""
        with self._lock:
            self._closed = True
            return self._writes

    def _write(self, item_id: str, entry: Entry | None) -> None:
        if self._closed:
            raise RuntimeError("the turn has ended, so its memory takes no more writes")
        self._writes[item_id] = entry

    def _below(self, namespace: Namespace) -> list[Item]:
        prefix = _checked(namespace)
        with self._lock:
            items = [entry.item for entry in self._entries.values()]
        return [item for item in items if item.namespace[: len(prefix)] == prefix]


def _checked(namespace: Iterable[str]) -> Namespace:
    if isinstance(namespace, str):
        raise TypeError('a namespace is a tuple of strings, such as ("trips",)')
    return tuple(namespace)


def _item_id(key: str, namespace: Namespace) -> str:
    return "mem_" + hashlib.sha256(json.dumps([*namespace, key]).encode()).hexdigest()[:24]


def _private(item: Item) -> Item:
    """The user's other turns share the original."""
    return replace(item, value=copy.deepcopy(item.value))
