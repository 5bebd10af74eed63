"""Sessions in this process's memory: the cache is their only home, and a restart ends them."""

import sys
from collections import defaultdict
from collections.abc import AsyncIterator, Sequence
from typing import Any

from ...core.errors import ApiError, LeaseLostError, StartupError, TurnCancelledError
from ...core.settings import Settings
from ..cache import Cache
from ..contract import MEMORY, SESSIONS, Change, Delta, Key, Lease, Listed, Position, Store, shelf
from ..tags import Filed, Mark, Query
from ..workers import require_one_worker
from .lists import Lists, Stored

VALUES_PER_SESSION = 32


class MemoryStore(Store):
    def __init__(self, settings: Settings, cache: Cache[Any], delta: Delta | None = None) -> None:
        """`delta` is worth having only where a protocol keeps several snapshots of a session."""
        self._settings, self.delta = settings, delta
        self._lists = Lists()
        # What is kept about users is never evicted: a write is refused when there is no room.
        self._memories = self._listed(Cache(sys.maxsize, sys.maxsize))
        # Each space of values has a bound of its own, and takes no session's place.
        bound = VALUES_PER_SESSION * cache.max_count, cache.max_bytes // 8
        self._homes: dict[str, Cache[Stored]] = defaultdict(
            lambda: self._listed(Cache(*bound)),
            {SESSIONS: self._listed(cache), MEMORY: self._memories},
        )
        self._leases: dict[Key, Lease] = {}
        self._cancelled: set[Key] = set()

    async def open(self) -> None:
        if self._settings.store_url:
            raise StartupError(
                "AGENT_STORE_URL is set, but this project keeps sessions in memory. Unset it, or "
                "choose a store with: copier update --data store=sqlite"
            )
        require_one_worker(
            "The memory store needs a single worker, since each would have its own sessions."
        )

    async def close(self) -> None:
        pass

    async def ping(self) -> None:
        pass

    async def acquire(self, key: Key) -> Lease | None:
        if key in self._leases:
            return None
        lease = self._leases[key] = Lease(key, "", await self.head(key))
        self._homes[key.space].count_lookup(hit=lease.head is not None)
        return lease

    async def renew_all(self, leases: Sequence[Lease]) -> dict[Lease, ApiError]:
        lost = {lease for lease in leases if self._leases.get(lease.key) is not lease}
        return {
            lease: LeaseLostError() if lease in lost else TurnCancelledError()
            for lease in leases
            if lease in lost or lease.key in self._cancelled
        }

    async def commit(self, lease: Lease, change: Change, *, release: bool) -> None:
        await self.renew(lease)
        home = self._homes[lease.key.space]
        stored = home.get(lease.key) or Stored()
        if home is self._memories:
            self._check_room(stored, change)
        stored.head, stored.updated_at, stored.tags = change.head, change.updated_at, change.tags
        for name in (*change.drop, *change.put):
            stored.drop(name)
        stored.parts.update(change.put)
        stored.parts_size += sum(map(len, change.put.values()))
        stored.spare.update(dict.fromkeys(change.spare))
        while stored.spare and len(stored.head) + stored.parts_size > home.max_bytes:
            stored.drop(next(iter(stored.spare)))
        home.put(lease.key, stored, len(stored.head) + stored.parts_size)
        self._list(lease.key)
        if release:
            await self.release(lease)

    async def release(self, lease: Lease) -> None:
        if self._leases.get(lease.key) is lease:
            del self._leases[lease.key]
            self._cancelled.discard(lease.key)

    async def cancel(self, key: Key) -> bool:
        if key in self._leases:
            self._cancelled.add(key)
        return key in self._leases

    async def swap(self, key: Key, old: bytes | None, new: bytes | None, updated_at: int) -> bool:
        home = self._homes[key.space]
        if await self.head(key) != old:
            return False
        home.pop(key)
        if new is not None:
            home.put(key, Stored(new, updated_at), len(new))
            self._list(key)
        return True

    async def delete(self, key: Key) -> bool:
        return await self.cancel(key) | self._homes[key.space].pop(key)

    async def head(self, key: Key) -> bytes | None:
        stored = self._homes[key.space].get(key)
        return stored.head if stored else None

    async def read(self, key: Key, names: Sequence[str]) -> dict[str, bytes]:
        parts = (self._homes[key.space].get(key) or Stored()).parts
        return {name: parts[name] for name in names if name in parts}

    async def page(
        self, user: str, limit: int, before: Position, space: str = SESSIONS
    ) -> list[Listed]:
        (at, session_id), whose = before or (2**62, ""), shelf(user, space)
        rows = self._lists.page(Query((), limit, Mark(at, whose, session_id), whose))
        return [Listed(mark.updated_at, mark.session_id, head) for mark, head, _ in rows]

    async def tagged(self, query: Query) -> list[Filed]:
        return self._lists.page(query)

    async def expire(self, before: int, limit: int) -> int:
        idle = [
            key
            for home in self._homes.values()
            for key, stored in home.items()
            if stored.updated_at < before and key not in self._leases
        ]
        return sum(self._homes[key.space].pop(key) for key in idle[:limit])

    async def keys(self, unwritten: bool = False) -> AsyncIterator[Key]:
        written = {key for home in self._homes.values() for key, _ in home.items()}
        for key in sorted(written.union(self._leases if unwritten else ())):
            yield key

    def _listed(self, home: Cache[Stored]) -> Cache[Stored]:
        home.on_pop = self._lists.remove
        return home

    def _list(self, key: Key) -> None:
        if stored := self._homes[key.space].get(key):
            self._lists.add(key, stored)

    def _check_room(self, stored: Stored, change: Change) -> None:
        freed = sum(len(stored.parts.get(name, b"")) for name in {*change.drop, *change.put})
        growth = sum(map(len, change.put.values())) - freed
        if growth > max(0, self._settings.cache_max_bytes - self._memories.size):
            message = (
                "The turn was not saved, since the server has no room for more of its users' "
                "memory. Raise AGENT_CACHE_MAX_BYTES, or choose a durable store."
            )
            raise ApiError("memory_full", message)
