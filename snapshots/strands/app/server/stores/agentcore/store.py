"""Sessions in AgentCore Memory. It has no conditional write, so their leases live in this process."""

import asyncio
import heapq
import logging
import os
import random
import re
import secrets
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar, TypeVar
from weakref import WeakValueDictionary

from botocore.exceptions import BotoCoreError  # type: ignore[import-untyped, unused-ignore]

from ...core.errors import (
    ApiError,
    LeaseLostError,
    StartupError,
    StoreUnavailableError,
    TurnCancelledError,
)
from ...core.settings import Settings
from ..cache import Cache
from ..contract import MEMORY, POINTERS, SESSIONS, Change, Key, Lease, Listed, Position, shelf
from ..durable import DurableStore
from ..tags import IN_DOUBT, Filed, Mark, Query
from ..workers import require_one_worker
from . import claims, manifests
from .manifests import Manifest, place_of
from .memory import Memory, Place

logger = logging.getLogger(__name__)
T = TypeVar("T")
URL = re.compile(r"(?i:agentcore)://(?P<id>[a-zA-Z][\w-]{0,99}-[a-zA-Z0-9]{10})/?", re.ASCII)
PARALLEL_READS = 8
CHECK_SECONDS = 5


@dataclass
class Hold:
    lease: Lease
    manifest: Manifest | None
    heads: set[bytes | None]
    """What the stored head may be, given that an attempt with no answer may have landed."""
    mark: str = ""
    """The event that stands for a session until it is written."""
    cancelled: bool = False
    failed: bool = False
    since: int = field(default_factory=time.time_ns)
    checked: float = field(default_factory=time.monotonic)


class AgentCoreStore(DurableStore):
    expires: ClassVar[bool] = True  # so a snapshot cannot be a delta on an older one

    def __init__(self, settings: Settings, cache: Cache[Any]) -> None:
        self._url = settings.store_url.get_secret_value() if settings.store_url else ""
        self._lease_seconds = settings.lease_seconds
        self._id = secrets.token_hex(8)
        self._holds: dict[Key, Hold] = {}
        self._known: Cache[Manifest] = Cache(
            settings.cache_max_sessions, settings.cache_max_bytes // 8
        )
        self._locks: WeakValueDictionary[Key, asyncio.Lock] = WeakValueDictionary()

    async def open(self) -> None:
        require_one_worker("AgentCore Memory needs a single worker, since two cannot take turns.")
        if not (url := URL.fullmatch(self._url.strip())):
            raise StartupError(
                "Set AGENT_STORE_URL to agentcore://<memory id>, such as "
                "agentcore://sessions-a1B2c3D4e5. The id ends the Memory's ARN."
            )
        try:
            self.memory = await asyncio.to_thread(Memory, url["id"], os.environ.get("AWS_REGION"))
            await self.ping()
        except (BotoCoreError, ValueError, StoreUnavailableError) as error:
            raise StartupError(
                "Cannot use the AgentCore Memory in AGENT_STORE_URL. Check it, AWS_REGION and "
                f"your AWS credentials: {error.__cause__ or error}"
            ) from None

    async def close(self) -> None:
        self.memory.client.close()

    async def ping(self) -> None:
        await asyncio.to_thread(self.memory.ping)

    async def acquire(self, key: Key) -> Lease | None:
        async with self._lock(key):
            if key in self._holds:
                return None
            # A turn is too long for a claim, so a session has one only as it commits.
            if (claim := "" if key.space == SESSIONS else await self._claim(key)) is None:
                return None
            manifest = await self._load(place_of(key))
            lease = Lease(key, claim, manifest.head if manifest else None)
            hold = Hold(lease, manifest, {lease.head})
            if not manifest and key.space == SESSIONS:
                hold.mark = await asyncio.to_thread(manifests.mark_lease, self.memory, key)
            self._holds[key] = hold
            return lease

    async def renew(self, lease: Lease) -> None:
        """`agent sessions` is another process, whose delete shows only as a missing event."""
        hold = self._held(lease)
        if (hold.manifest or hold.mark) and time.monotonic() > hold.checked + CHECK_SECONDS:
            hold.checked = time.monotonic()
            with suppress(ApiError):  # the commit looks too
                async with self._lock(lease.key):
                    hold.cancelled |= not await self._exists(hold)
            self._held(lease)

    async def renew_all(self, leases: Sequence[Lease]) -> dict[Lease, ApiError]:
        refusals: dict[Lease, ApiError] = {}
        for lease in leases:
            try:
                await self.renew(lease)
            except (LeaseLostError, TurnCancelledError) as error:
                refusals[lease] = error
        return refusals

    async def commit(self, lease: Lease, change: Change, *, release: bool) -> None:
        async def write() -> None:
            hold = self._held(lease)
            claim = "" if lease.token else await self._await_claim(lease.key)
            hold.heads.add(change.head)
            hold.failed = True
            commit = partial(manifests.commit, self.memory, lease.key, change, hold.manifest)
            try:
                hold.manifest = await asyncio.to_thread(commit, hold.heads, hold.mark)
            finally:
                await self._withdraw(lease.key, claim)
            self._remember(place_of(lease.key), hold.manifest)
            hold.heads, hold.failed, hold.mark = {change.head}, False, ""
            if release:
                del self._holds[lease.key]
                await self._withdraw(lease.key, lease.token)

        await self._alone(lease.key, write)

    async def release(self, lease: Lease) -> None:
        async def end() -> None:
            hold = self._holds.get(lease.key)
            if hold and hold.lease is lease:
                del self._holds[lease.key]
                erase, place = manifests.erase_if_unwritten, place_of(lease.key)
                if hold.failed and not hold.manifest:
                    await asyncio.to_thread(erase, self.memory, place, hold.since)
                if hold.mark:
                    await asyncio.to_thread(self.memory.delete, place, [hold.mark])
                await self._withdraw(lease.key, lease.token)

        await self._alone(lease.key, end)

    async def cancel(self, key: Key) -> bool:
        async with self._lock(key):  # a commit under way can no longer be stopped
            return self._mark(key)

    async def swap(self, key: Key, old: bytes | None, new: bytes | None, updated_at: int) -> bool:
        async def write() -> bool:
            if (claim := await self._claim(key)) is None:
                return False
            try:
                if new is None:
                    return await self.head(key) == old and await self._erase(key)
                change, known = Change(new, updated_at), self._known.get(Key(*place))
                made = asyncio.to_thread(manifests.commit, self.memory, key, change, known, {old})
                self._remember(place, await made)
                return True
            except LeaseLostError:
                return False
            finally:
                await self._withdraw(key, claim)

        place = place_of(key)
        return await self._alone(key, write)

    async def delete(self, key: Key) -> bool:
        async def erase() -> bool:
            return self._mark(key) | await self._erase(key)

        return await self._alone(key, erase)

    async def head(self, key: Key) -> bytes | None:
        manifest = await self._load(place_of(key))
        return manifest.head if manifest else None

    async def read(self, key: Key, names: Sequence[str]) -> dict[str, bytes]:
        hold = self._holds.get(key)
        certain = hold and not (hold.failed or hold.cancelled)
        manifest = hold.manifest if hold and certain else await self._load(place_of(key))
        return (
            await asyncio.to_thread(manifests.read, self.memory, manifest, names)
            if manifest
            else {}
        )

    async def page(
        self, user: str, limit: int, before: Position, space: str = SESSIONS
    ) -> list[Listed]:
        rows = [
            Listed(found.updated_at, found.key.session_id, found.head)
            async for found in self._scan([manifests.actor_of(shelf(user, space))])
        ]
        return heapq.nlargest(limit, (row for row in rows if not before or row[:2] < before))

    async def tagged(self, query: Query) -> list[Filed]:
        """The service has no index, so all are read, and every session's tags are in doubt."""
        actors = await self._actors() if query.user is None else [manifests.actor_of(query.user)]
        rows = [
            Filed(Mark(found.updated_at, *found.key.stored), found.head, IN_DOUBT)
            async for found in self._scan(actors)
            if found.key.space == SESSIONS
        ]
        return sorted((row for row in rows if row.mark < query.before), reverse=True)

    async def expire(self, before: int, limit: int) -> int:
        async def erase_if_idle(key: Key) -> bool:
            found = await self._load(place_of(key))  # again, now that no turn can start
            idle = found is not None and found.updated_at < before and key not in self._holds
            return idle and await self._erase(key)

        erased = 0
        async for found in self._scan(await self._actors()):
            if found.updated_at < before:
                erased += await self._alone(found.key, partial(erase_if_idle, found.key))
            if erased == limit:
                break
        return erased

    async def keys(self, unwritten: bool = False) -> AsyncIterator[Key]:
        async for found in self._scan(await self._actors(), unwritten):
            yield found.key

    async def erase_remains(self, user: str) -> None:
        """`keys` cannot name a damaged session, or one that is half deleted."""
        for space in (SESSIONS, POINTERS, MEMORY):
            actor = manifests.actor_of(shelf(user, space))
            for place in await asyncio.to_thread(self.memory.places, actor, True):
                await asyncio.to_thread(manifests.erase, self.memory, place)

    async def _exists(self, hold: Hold) -> bool:
        place = place_of(hold.lease.key)
        mark = await asyncio.to_thread(self.memory.get, place, hold.mark) if hold.mark else None
        return bool(mark or await self._load(place))

    def _held(self, lease: Lease) -> Hold:
        hold = self._holds.get(lease.key)
        if not hold or hold.lease is not lease:
            raise LeaseLostError
        if hold.cancelled:
            raise TurnCancelledError
        return hold

    async def _claim(self, key: Key) -> str | None:
        """None while another process has the key."""
        return await asyncio.to_thread(claims.take, self.memory, key, self._lease_seconds, self._id)

    async def _await_claim(self, key: Key) -> str:
        """That of a process which died runs out with its lease."""
        deadline = time.monotonic() + self._lease_seconds + CHECK_SECONDS
        while (claim := await self._claim(key)) is None:
            if time.monotonic() > deadline:
                raise StoreUnavailableError
            await asyncio.sleep(random.uniform(0.1, 1))
        return claim

    async def _withdraw(self, key: Key, claim: str) -> None:
        if claim:
            await asyncio.to_thread(claims.withdraw, self.memory, key, claim)

    def _mark(self, key: Key) -> bool:
        if key in self._holds:
            self._holds[key].cancelled = True
        return key in self._holds

    def _lock(self, key: Key) -> asyncio.Lock:
        return self._locks.setdefault(key, asyncio.Lock())

    async def _alone(self, key: Key, work: Callable[[], Awaitable[T]]) -> T:
        """A cancelled caller cannot stop a thread, so the lock stays until the work has ended."""

        async def locked() -> T:
            async with self._lock(key):
                return await work()

        return await asyncio.shield(locked())

    async def _load(self, place: Place) -> Manifest | None:
        known = self._known.get(Key(*place))
        if found := await asyncio.to_thread(manifests.load, self.memory, place, known):
            self._remember(place, found)
        return found

    def _remember(self, place: Place, manifest: Manifest) -> None:
        self._known.put(Key(*place), manifest, len(manifest.head) + 250 * len(manifest.parts))

    async def _erase(self, key: Key) -> bool:
        self._known.pop(Key(*(place := place_of(key))))
        return await asyncio.to_thread(manifests.erase, self.memory, place)

    async def _actors(self) -> list[str]:
        actors = await asyncio.to_thread(self.memory.actors)
        return sorted({actor for actor in actors if actor.startswith(manifests.PREFIX)})

    async def _scan(self, actors: list[str], unwritten: bool = False) -> AsyncIterator[Manifest]:
        """The service lists sessions without their times, so each one has to be read."""
        for actor in actors:
            places = await asyncio.to_thread(self.memory.places, actor)
            for start in range(0, len(places), PARALLEL_READS):
                batch = places[start : start + PARALLEL_READS]
                loads = (self._load_if_readable(place, unwritten) for place in batch)
                for found in filter(None, await asyncio.gather(*loads)):
                    yield found

    async def _load_if_readable(self, place: Place, unwritten: bool) -> Manifest | None:
        try:
            if (found := await self._load(place)) or not unwritten:
                return found
            return await asyncio.to_thread(manifests.leased, self.memory, place)
        except StoreUnavailableError:
            raise
        except ApiError as error:
            logger.warning("skipped the AgentCore session %s/%s: %s", *place, error.code)
            return None
