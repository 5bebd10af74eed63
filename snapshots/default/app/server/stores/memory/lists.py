"""Keys in order, by user and by tags, so that a page does not go through the whole cache."""

import heapq
from bisect import bisect_left, insort
from dataclasses import dataclass, field

from ..contract import SESSIONS, Key
from ..tags import IN_DOUBT, Filed, Mark, Query


@dataclass
class Stored:
    head: bytes = b""
    updated_at: int = 0
    tags: str = IN_DOUBT
    parts: dict[str, bytes] = field(default_factory=dict)
    parts_size: int = 0
    spare: dict[str, None] = field(default_factory=dict)
    """Parts that may give way, oldest first."""
    listed: tuple[tuple[str | None, ...], str, Mark] | None = None
    """The shelves, tags and mark that it is listed at."""

    def drop(self, name: str) -> None:
        self.parts_size -= len(self.parts.pop(name, b""))
        self.spare.pop(name, None)


class Lists:
    def __init__(self) -> None:
        # The shelf None has every user's sessions.
        self._shelves: dict[str | None, dict[str, list[tuple[Mark, Stored]]]] = {}

    def add(self, key: Key, stored: Stored) -> None:
        self.remove(stored)
        tags, mark = stored.tags, Mark(stored.updated_at, *key.stored)
        shelves = (mark.user, None) if key.space == SESSIONS else (mark.user,)
        for shelf in shelves:
            insort(self._shelves.setdefault(shelf, {}).setdefault(tags, []), (mark, stored))
        stored.listed = shelves, tags, mark

    def remove(self, stored: Stored) -> None:
        if stored.listed:
            (shelves, tags, mark), stored.listed = stored.listed, None
            for shelf in shelves:
                entries = self._shelves[shelf][tags]
                del entries[bisect_left(entries, (mark,))]
                if not entries:
                    del self._shelves[shelf][tags]
                if not self._shelves[shelf]:
                    del self._shelves[shelf]

    def page(self, query: Query) -> list[Filed]:
        rows: list[Filed] = []
        for tags, entries in self._shelves.get(query.user, {}).items():
            if tags == IN_DOUBT or query.fits(tags.split("\n")):
                end = bisect_left(entries, (query.before,))
                last = entries[max(0, end - query.limit) : end]
                rows += (Filed(mark, stored.head, tags) for mark, stored in last)
        return heapq.nlargest(query.limit, rows)
