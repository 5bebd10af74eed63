"""Stops turns in other processes, and those here whose session another has deleted."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from ...core.errors import ApiError, TurnCancelledError
from ...sessions.views import HeldSession
from ...stores.contract import Key
from ..scheduler import DELETED, Scheduler
from ..turn import Turn
from . import signals
from .journal import SharedJournal

UNWRITTEN = ""


class SharedScheduler(Scheduler):
    _journal_type = SharedJournal

    async def cancel(self, key: Key, number: int | None = None) -> bool:
        first, store = next(iter(self._active.get(key, ())), None), self._sessions.store
        if self.running(key) or (number is None and first and first.held_at is not None):
            return await super().cancel(key, number)
        if number is not None:
            session = await self._sessions.find(key)
            if not (session and session.head.running and session.head.running.turn == number):
                return False
        # Also one here that still waits for the lease, whose holder may be a dead process.
        stopped = number is None and await super().cancel(key)
        if await store.cancel(key) or stopped:
            return True
        await store.abandoned_at(key)  # a lease that ran out takes no mark until it is renewed
        return await store.cancel(key)

    @asynccontextmanager
    async def _hold(self, turn: Turn) -> AsyncIterator[HeldSession]:
        announced: list[asyncio.Task[str | None]] = []

        def on_wait() -> None:
            if not announced:
                announced.append(asyncio.create_task(self._announce(turn)))

        try:
            async with self._sessions.hold(turn.key, turn.stop, on_wait) as session:
                if announced and await self._is_deleted(turn, session, await announced.pop()):
                    raise TurnCancelledError(DELETED)
                yield session
        finally:
            if announced and await announced.pop() is not None:  # it never got the session
                with suppress(ApiError):
                    await signals.take(self._sessions, turn.key, turn.record.attempt)

    async def _announce(self, turn: Turn) -> str | None:
        """The incarnation that a turn waits for. A session with no saved turn may be missing
        without having been deleted, so there the turn leaves a signal, which a delete takes."""
        with suppress(ApiError):
            session = await self._sessions.find(turn.key)
            if not (session and session.head.turn):
                await signals.send(self._sessions, turn.key, {turn.record.attempt: "waits"})
            return session.head.incarnation if session else UNWRITTEN
        return None

    async def _is_deleted(self, turn: Turn, session: HeldSession, awaited: str | None) -> bool:
        own = turn.record.attempt
        if own in await signals.take(self._sessions, turn.key, own):
            return False
        if awaited == UNWRITTEN:
            return not session.head.updated_at
        return awaited not in (None, session.head.incarnation)
