"""A least-recently-used cache, bounded by count and by bytes."""

from collections import Counter, OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Generic, TypeVar

from app.server.stores.contract import Key

V = TypeVar("V")


class Cache(Generic[V]):
    def __init__(self, max_count: int, max_bytes: int) -> None:
        self.max_count = max_count
        self.max_bytes = max_bytes
        self.size = self.hits = self.misses = self.evictions = 0
        self._entries: OrderedDict[Key, tuple[V, int]] = OrderedDict()
        self._pins: Counter[Key] = Counter()

    def __len__(self) -> int:
        return len(self._entries)

    def items(self) -> Iterator[tuple[Key, V]]:
        """Every entry, without counting as a use of any."""
        return ((key, value) for key, (value, _) in self._entries.items())

    def get(self, key: Key) -> V | None:
        if key not in self._entries:
            return None
        self._entries.move_to_end(key)
        return self._entries[key][0]

    def put(self, key: Key, value: V, size: int) -> None:
        self.pop(key)
        if size > self.max_bytes:  # it would push everything else out, and then itself
            return
        self._entries[key] = (value, size)
        self.size += size
        self._evict()

    def pop(self, key: Key) -> bool:
        entry = self._entries.pop(key, None)
        if entry:
            self.size -= entry[1]
        return entry is not None

    def count_lookup(self, hit: bool) -> None:
        self.hits += hit
        self.misses += not hit

    @contextmanager
    def pinned(self, key: Key) -> Iterator[None]:
        """Keep a session in use from being evicted, even if that overfills the cache."""
        self._pins[key] += 1
        try:
            yield
        finally:
            self._pins[key] -= 1
            if not self._pins[key]:
                del self._pins[key]
                self._evict()

    def _evict(self) -> None:
        while len(self._entries) > self.max_count or self.size > self.max_bytes:
            oldest = next((key for key in self._entries if key not in self._pins), None)
            if oldest is None:
                return
            self.pop(oldest)
            self.evictions += 1
