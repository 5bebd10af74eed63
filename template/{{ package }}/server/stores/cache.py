"""A least-recently-used cache, bounded by count and by bytes, that no one user can take over."""

from collections import Counter, OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Generic, TypeVar

from .contract import Key

V = TypeVar("V")
SHARE = 0.25
"""A user who has more of a full cache than this, and the most, makes the room."""


class Cache(Generic[V]):
    def __init__(self, max_count: int, max_bytes: int) -> None:
        self.max_count = max_count
        self.max_bytes = max_bytes
        self.size = self.hits = self.misses = self.evictions = 0
        self._entries: OrderedDict[Key, tuple[V, int]] = OrderedDict()
        self.on_pop: Callable[[V], None] = lambda _: None
        self._pins: Counter[Key] = Counter()
        self._counts: Counter[str] = Counter()
        self._sizes: Counter[str] = Counter()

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
        self._charge(key.user, 1, size)
        self._evict()

    def pop(self, key: Key) -> bool:
        entry = self._entries.pop(key, None)
        if entry:
            self._charge(key.user, -1, -entry[1])
            self.on_pop(entry[0])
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

    def _charge(self, user: str, count: int, size: int) -> None:
        self.size += size
        self._counts[user] += count
        self._sizes[user] += size
        if not self._counts[user]:
            del self._counts[user], self._sizes[user]

    def _evict(self) -> None:
        while victim := (
            self._victim(self._counts, len(self._entries), self.max_count)
            or self._victim(self._sizes, self.size, self.max_bytes)
        ):
            self.pop(victim)
            self.evictions += 1

    def _victim(self, held: Counter[str], total: int, limit: int) -> Key | None:
        if total <= limit:
            return None
        idle = (key for key in self._entries if key not in self._pins)
        # A user's only session is not singled out, however large.
        most = max((amount for user, amount in held.items() if self._counts[user] > 1), default=0)
        if most > limit * SHARE and total - most <= limit:
            idle = (key for key in idle if held[key.user] == most)
        return next(idle, None)
