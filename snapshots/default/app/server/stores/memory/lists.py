"""Each user's keys in order and by label, so that a page does not go through the whole cache."""

import heapq
from bisect import bisect_left, insort
from dataclasses import dataclass, field

from ..contract import Key, Listed, Position


@dataclass
class Stored:
    head: bytes = b""
    updated_at: int = 0
    label: str = ""
    parts: dict[str, bytes] = field(default_factory=dict)
    parts_size: int = 0
    listed: tuple[str, str, tuple[int, str]] | None = None
    """The shelf, label and position that it is listed at."""


class Lists:
    def __init__(self) -> None:
        self._shelves: dict[str, dict[str, list[tuple[int, str, Stored]]]] = {}

    def add(self, key: Key, stored: Stored, label: str) -> None:
        self.remove(stored)
        shelf, position = key.stored[0], (stored.updated_at, key.session_id)
        insort(self._shelves.setdefault(shelf, {}).setdefault(label, []), (*position, stored))
        stored.listed = shelf, label, position

    def remove(self, stored: Stored) -> None:
        if stored.listed:
            (shelf, label, position), stored.listed = stored.listed, None
            entries = self._shelves[shelf][label]
            del entries[bisect_left(entries, position)]
            if not any(self._shelves[shelf].values()):
                del self._shelves[shelf]

    def doubtful(self, shelf: str, position: tuple[int, str]) -> Stored | None:
        entries = self._shelves.get(shelf, {}).get("", [])
        at = bisect_left(entries, position)
        return entries[at][2] if at < len(entries) and entries[at][:2] == position else None

    def page(self, shelf: str, limit: int, before: Position, label: str) -> list[Listed]:
        rows: list[Listed] = []
        for name, entries in self._shelves.get(shelf, {}).items():
            if not label or name in ("", label):
                end = bisect_left(entries, before) if before else len(entries)
                last = entries[max(0, end - limit) : end]
                rows += (Listed(at, session_id, it.head) for at, session_id, it in last)
        return heapq.nlargest(limit, rows)
