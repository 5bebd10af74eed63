"""Hands out each session to one holder at a time, in this process and across processes."""

import asyncio
import random
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, suppress
from contextvars import Context
from weakref import WeakValueDictionary

from ..core.errors import ApiError, StoreUnavailableError
from ..core.settings import Settings
from ..stores.contract import Key, Lease, Store

RENEW_SECONDS = 0.5  # also how soon a cancel sent to another replica is noticed
OnLost = Callable[[ApiError], object]


def backoff(seconds: float, obstacle: str) -> Iterator[float]:
    """The pauses between attempts. Raises once they have gone on for this long."""
    deadline, delay = time.monotonic() + seconds, 0.005
    while time.monotonic() < deadline:
        yield random.uniform(delay / 2, delay)
        delay = min(delay * 2, 0.2)
    raise ApiError("busy", f"{obstacle} Try again.")


class Leases:
    def __init__(self, settings: Settings, store: Store) -> None:
        self._settings, self._store = settings, store
        # A lock is fair: first come, first served.
        self._lines: WeakValueDictionary[Key, asyncio.Lock] = WeakValueDictionary()
        self._on_lost: dict[Lease, OnLost] = {}
        self._renewal: asyncio.Task[None] | None = None

    @asynccontextmanager
    async def kept(
        self, key: Key, on_lost: OnLost, on_wait: Callable[[], object]
    ) -> AsyncIterator[Lease]:
        """Wait for the lease, and renew it for as long as the block lasts. The block ends it."""
        if key in self._lines:
            on_wait()
        async with self._lines.setdefault(key, asyncio.Lock()):
            patience = self._settings.turn_timeout_seconds + self._settings.lease_seconds
            pauses = backoff(patience, "Another server is still using this session.")
            while (lease := await self.try_acquire(key)) is None:
                on_wait()
                await asyncio.sleep(next(pauses))
            self._on_lost[lease] = on_lost
            if not self._renewal or self._renewal.done():  # one task for all, in no turn's context
                self._renewal = asyncio.create_task(self._renew(), context=Context())
            try:
                yield lease
            finally:
                self._on_lost.pop(lease, None)
                if self._renewal and not self._on_lost:
                    self._renewal.cancel()
                    self._renewal = None

    async def try_acquire(self, key: Key) -> Lease | None:
        attempt = asyncio.ensure_future(self._store.acquire(key))
        try:
            return await asyncio.shield(attempt)
        except asyncio.CancelledError:
            # A lease granted to nobody would block the session until it ran out.
            if lease := await attempt:
                await self._store.release(lease)
            raise

    async def _renew(self) -> None:
        while self._on_lost:
            await asyncio.sleep(min(RENEW_SECONDS, self._settings.lease_seconds / 4))
            # The store may be back in time, and a commit is fenced either way.
            with suppress(StoreUnavailableError):
                for lease, error in (await self._store.renew_all(list(self._on_lost))).items():
                    if on_lost := self._on_lost.pop(lease, None):
                        on_lost(error)
