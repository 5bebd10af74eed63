"""Hands out each session to one holder at a time, in this process and across processes."""

import asyncio
import logging
import random
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from contextvars import Context
from dataclasses import dataclass, field
from typing import Any

from ..core.errors import (
    ApiError,
    LeaseLostError,
    NoSessionError,
    StoreUnavailableError,
    TurnCancelledError,
)
from ..core.settings import Settings
from ..stores.cache import Cache
from ..stores.contract import (
    POINTERS,
    SESSIONS,
    SIGNALS,
    BulkRenewal,
    Key,
    Lease,
    Store,
    scrub,
)
from . import pointers
from .formats import Head, decode
from .values import Values
from .views import HeldSession, Session, now
from .vigil import Vigil

logger = logging.getLogger(__name__)
RENEW_SECONDS = 0.5  # also how soon a cancel sent to another replica is noticed
PARTING_SECONDS = (0, 0.02, 0.05, 0.1)
EXPIRY_BATCH = 100
POINTER_BATCH = 2000


@dataclass
class Line:
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)  # fair: first come, first served
    length: int = 0


class Sessions:
    def __init__(
        self,
        settings: Settings,
        store: Store,
        cache: Cache[Any],
        before_delete: Callable[[Key], Awaitable[None]] | None = None,
    ) -> None:
        self.store = store
        self.cache = cache
        self.vigil = Vigil(store)
        self.values = Values(self)
        self._before_delete = before_delete
        self._settings = settings
        self._lines: dict[Key, Line] = {}
        self._on_lost: dict[Lease, Callable[[ApiError], object]] = {}
        self._renewal: asyncio.Task[None] | None = None

    async def read(self, key: Key) -> Session:
        if not (session := await self.find(key)):
            raise NoSessionError
        return session

    async def find(self, key: Key) -> Session | None:
        head = await self.store.head(key)
        return None if head is None else Session(self.store, self.cache, key, head)

    async def delete(self, key: Key) -> bool:
        """With all that leads to it. One that is gone already may have left some of that."""
        found = await self.discard(key)
        if key.space == SESSIONS:
            await self.forget(key)
            await scrub(self.store)
        return found

    async def discard(self, key: Key) -> bool:
        """Only its head and parts."""
        if self._before_delete and key.space == SESSIONS:
            await self._before_delete(key)
        found = await self.store.delete(key)
        self.cache.pop(key)
        return found

    async def forget(self, key: Key) -> None:
        """Take a deleted session out of the other spaces."""
        for own in (key._replace(space=SIGNALS), pointers.beside(key)):
            if await self.store.head(own) is not None:
                async with self.hold(own):
                    await self.discard(own)
        before = None
        while True:
            rows = await self.store.page(key.user, POINTER_BATCH, before, POINTERS)
            for row in rows:
                if _mentions(row.head, key.session_id):
                    await self._unpoint(Key(key.user, row.session_id, POINTERS), key.session_id)
            if len(rows) < POINTER_BATCH:
                return
            before = rows[-1][:2]

    @asynccontextmanager
    async def hold(
        self,
        key: Key,
        on_lost: Callable[[ApiError], object] = lambda _: None,
        on_wait: Callable[[], object] = lambda: None,
    ) -> AsyncIterator[HeldSession]:
        """Wait for the session and keep it. `on_lost` hears if its lease is cancelled or taken."""
        line = self._lines.setdefault(key, Line())
        line.length += 1
        try:
            with self.cache.pinned(key):
                if line.length > 1:
                    on_wait()
                async with line.lock:
                    lease = await self._acquire(key, on_wait)
                    self._start_renewing(lease, on_lost)
                    session = None
                    try:
                        yield (session := await self._take_over(lease))
                    finally:
                        self._stop_renewing(lease)
                        if not (session and session.released):
                            with suppress(ApiError):  # the lease will run out by itself
                                await self._part(lease, session)
        finally:
            line.length -= 1
            if not line.length:
                del self._lines[key]

    @asynccontextmanager
    async def hold_if_free(self, key: Key) -> AsyncIterator[HeldSession | None]:
        """For one quick write, which is not worth overtaking a living holder."""
        is_free = await self.vigil.abandoned_at(key) is not None
        if not (is_free and (lease := await self._try_acquire(key))):
            yield None
            return
        session = None
        try:
            yield (session := await self._take_over(lease))
        finally:
            if not (session and session.released):
                await self.store.release(lease)

    async def expire_idle(self, seconds: float) -> None:
        """Erase sessions idle for longer than `seconds`, until cancelled."""
        has_erased = False
        while True:
            try:
                before = now() - int(seconds * 1e6)
                while count := await self.store.expire(before, EXPIRY_BATCH):
                    has_erased = True
                    if count < EXPIRY_BATCH:
                        break
                    await asyncio.sleep(0.05)
                if has_erased:
                    await scrub(self.store)
                has_erased = False
            except StoreUnavailableError:
                logger.warning("the store is unavailable, so idle sessions were not erased")
            await asyncio.sleep(min(seconds / 2, 60))

    async def _unpoint(self, key: Key, session_id: str) -> None:
        async with self.hold(key) as pointer:
            if notes := pointers.without(pointer.head.notes, session_id):
                await pointer.annotate(release=True, notes=notes)
            else:
                await self.discard(key)

    async def _take_over(self, lease: Lease) -> HeldSession:
        """A turn that the head names has lost its lease, and can never commit."""
        session = HeldSession(self.store, self.cache, lease, self._settings)
        await session.interrupt(now())
        return session

    async def _part(self, lease: Lease, session: HeldSession | None) -> None:
        parting = session.parting if session else None
        if session and parting and session.certain:
            with suppress(ApiError):  # as when another process has cancelled the lease
                await parting(session)
                parting = None
        if not (session and session.released):
            await self.store.release(lease)
        # A reader may have taken the lease for a moment, to note that the turn was interrupted.
        for delay in PARTING_SECONDS if parting else ():
            await asyncio.sleep(delay)
            async with self.hold_if_free(lease.key) as again:
                if parting and again:
                    return await parting(again)

    async def _acquire(self, key: Key, on_wait: Callable[[], object]) -> Lease:
        patience = self._settings.turn_timeout_seconds + self._settings.lease_seconds
        deadline, delay = time.monotonic() + patience, 0.005
        while (lease := await self._try_acquire(key)) is None:
            on_wait()
            if time.monotonic() > deadline:
                raise ApiError("busy", "Another server is still using this session. Try again.")
            await asyncio.sleep(random.uniform(delay / 2, delay))
            delay = min(delay * 2, 0.2)
        return lease

    async def _try_acquire(self, key: Key) -> Lease | None:
        attempt = asyncio.ensure_future(self.store.acquire(key))
        try:
            return await asyncio.shield(attempt)
        except asyncio.CancelledError:
            # A lease granted to nobody would block the session until it ran out.
            if lease := await attempt:
                await self.store.release(lease)
            raise

    def _start_renewing(self, lease: Lease, on_lost: Callable[[ApiError], object]) -> None:
        self._on_lost[lease] = on_lost
        if not self._renewal or self._renewal.done():  # one task for all, in no turn's context
            self._renewal = asyncio.create_task(self._keep_leases(), context=Context())

    def _stop_renewing(self, lease: Lease) -> None:
        self._on_lost.pop(lease, None)
        if self._renewal and not self._on_lost:
            self._renewal.cancel()
            self._renewal = None

    async def _keep_leases(self) -> None:
        while self._on_lost:
            await asyncio.sleep(min(RENEW_SECONDS, self._settings.lease_seconds / 4))
            # The store may be back in time, and a commit is fenced either way.
            with suppress(StoreUnavailableError):
                for lease, error in (await self._renew(list(self._on_lost))).items():
                    if on_lost := self._on_lost.pop(lease, None):
                        on_lost(error)

    async def _renew(self, leases: list[Lease]) -> dict[Lease, ApiError]:
        if isinstance(self.store, BulkRenewal):
            return await self.store.renew_all(leases)
        refusals: dict[Lease, ApiError] = {}
        for lease in leases:
            try:
                await self.store.renew(lease)
            except (LeaseLostError, TurnCancelledError) as error:
                refusals[lease] = error
        return refusals


def _mentions(pointer: bytes, session_id: str) -> bool:
    with suppress(ApiError):  # a damaged one leads nowhere
        notes = decode(Head, pointer).notes
        return pointers.without(notes, session_id) != notes
    return False
