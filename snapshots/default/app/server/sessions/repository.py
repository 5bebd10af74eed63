"""The repository: reads, holds and deletes sessions."""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any

from ..core.errors import ApiError, NoSessionError
from ..core.settings import Settings
from ..stores.cache import Cache
from ..stores.contract import SIGNALS, Key, Lease, Store
from ..stores.tags import Mark
from . import lists
from .leases import Leases, OnLost
from .values import Values
from .views import HeldSession, Session, now


class Dependent:
    """Keeps data elsewhere that depends on sessions. Every `Feature` is one."""

    async def before_delete(self, key: Key) -> None:
        """For data that depends on what the session's head says."""

    async def after_delete(self, key: Key) -> None:
        """For data that leads to the session. It may have been gone for some time."""

    async def after_erase(self, session: HeldSession, attempt: str) -> None:
        """Turns have been erased (see `head.erased`), or this failed attempt. The caller saves."""

    async def erase_user(self, user: str) -> bool:
        """For data that is not under the user's own keys. Whether there was any."""
        return False


class Sessions:
    def __init__(
        self, settings: Settings, store: Store, cache: Cache[Any], others: Sequence[Dependent] = ()
    ) -> None:
        self.store = store
        self.cache = cache
        self.values = Values(store)
        self._leases = Leases(settings, store)
        self.dependents = others
        self._settings = settings

    async def read(self, key: Key) -> Session:
        if not (session := await self.find(key)):
            raise NoSessionError
        return session

    async def find(self, key: Key) -> Session | None:
        head = await self.store.head(key)
        return None if head is None else Session(self.store, self.cache, key, head)

    async def tagged(
        self, tags: lists.Wanted, limit: int, before: Mark | None = None, user: str | None = None
    ) -> list[lists.Tagged]:
        """The sessions of all users, or of one, that have these tags. Last saved first."""
        return await lists.tagged(self.store, tags, limit, before, user)

    @asynccontextmanager
    async def hold(
        self,
        key: Key,
        on_lost: OnLost = lambda _: None,
        on_wait: Callable[[], object] = lambda: None,
    ) -> AsyncIterator[HeldSession]:
        """Wait for the session and keep it. `on_lost` hears if its lease is cancelled or taken."""
        with self.cache.pinned(key):
            async with self._leases.kept(key, on_lost, on_wait) as lease, self._held(lease) as held:
                yield held

    @asynccontextmanager
    async def hold_if_free(self, key: Key) -> AsyncIterator[HeldSession | None]:
        """For one quick write, which is not worth overtaking a living holder."""
        is_free = await self.store.abandoned_at(key) is not None
        if is_free and (lease := await self._leases.try_acquire(key)):
            async with self._held(lease) as held:
                yield held
        else:
            yield None

    async def delete(self, key: Key) -> bool:
        """With all that leads to it. One that is gone already may have left some of that."""
        # Signals first, since a queued turn may learn of the delete from them.
        await self.values.update(key._replace(space=SIGNALS), lambda _: None)
        found = await self.discard(key)
        await self.forget(key)
        await self.store.scrub()
        return found

    async def discard(self, key: Key) -> bool:
        """Only its head and parts."""
        for each in self.dependents:
            await each.before_delete(key)
        found = await self.store.delete(key)
        self.cache.pop(key)
        return found

    async def forget(self, key: Key) -> None:
        for each in self.dependents:
            await each.after_delete(key)

    @asynccontextmanager
    async def _held(self, lease: Lease) -> AsyncIterator[HeldSession]:
        session = None
        try:
            session = HeldSession(self.store, self.cache, lease, self._settings)
            await session.interrupt(now())  # a turn that the head names can never commit
            yield session
        finally:
            if not (session and session.released):
                with suppress(ApiError):  # the lease will run out by itself
                    await self.store.release(lease)
