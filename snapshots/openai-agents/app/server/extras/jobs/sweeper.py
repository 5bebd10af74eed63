"""Finds the jobs that no process runs, with no request."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator

from ...core.errors import StoreUnavailableError
from ...sessions.lists import Tagged
from ...stores.contract import Key
from ...stores.shared import SharedStore
from ...turns.journal import note_interrupted
from ...turns.turn import Turn
from ...web.server import Server
from . import saved
from .journal import MAX_DEATHS
from .scheduler import JobScheduler

logger = logging.getLogger(__name__)
SECONDS = 1.0
GRACE_SECONDS = 2.0
"""After a lease has lapsed, for a holder that is only slow."""
RECOVERY_SECONDS = 5.0
"""Every lease lapses in an outage, and living holders renew theirs this soon after it."""
TRIAL_SECONDS = 60.0
"""A job that has run for so long is not what killed its processes."""
PAGE = 500


class Sweeper:
    def __init__(self, server: Server, turns: JobScheduler, store: SharedStore) -> None:
        self._server, self._turns, self._store = server, turns, store
        self._held_until: dict[Key, float] = {}
        """So that a living job costs one question for each lease's length."""
        self._on_trial: Turn | None = None
        self._trial_ends = 0.0

    async def run(self) -> None:
        """Until cancelled."""
        was_down = False
        while True:
            await asyncio.sleep(SECONDS)
            try:
                if was_down:
                    await self._server.sessions.tagged([saved.RUNNING], 1)
                    was_down = False
                    await asyncio.sleep(RECOVERY_SECONDS)
                if self._server.is_serving:
                    await self._sweep()
            except StoreUnavailableError:
                was_down = True
            except Exception:
                logger.exception("the search for jobs to take over failed")

    async def _sweep(self) -> None:
        known, self._held_until = self._held_until, {}
        async for key, head, *_ in self._jobs():
            until = known.get(key, 0)
            if time.monotonic() >= until or saved.HANDED_OVER in head.tags:
                term = await self._store.term(key)
                until = time.monotonic() + term.ends + GRACE_SECONDS - term.now
            if time.monotonic() < until:
                self._held_until[key] = until
            elif head.running and head.running.is_resumable:
                self._take_over(key, head.running.deaths + (saved.HANDED_OVER not in head.tags))
            else:
                await self._unlist(key)

    def _take_over(self, key: Key, deaths: int) -> None:
        """Jobs that die together have their last runs in turn, so only the cause is given up."""
        if deaths != MAX_DEATHS - 1:
            self._turns.take_over(key)
        elif not self._on_trial or self._on_trial.done or time.monotonic() > self._trial_ends:
            self._on_trial = self._turns.take_over(key)
            self._trial_ends = time.monotonic() + TRIAL_SECONDS

    async def _jobs(self) -> AsyncIterator[Tagged]:
        before = None
        while rows := await self._server.sessions.tagged([saved.RUNNING], PAGE, before):
            for row in rows:
                yield row
            if len(rows) < PAGE:
                return
            before = rows[-1].position

    async def _unlist(self, key: Key) -> None:
        """Its time ran out, or a server that knows no jobs has used the session."""
        sessions = self._server.sessions
        async with sessions.hold_if_free(key) as session:
            if session and session.head.updated_at and not session.head.running:
                await note_interrupted(sessions, self._turns.features, session)
                (saved.unlist if session.head.last_error else saved.discard)(session)
                await session.annotate(release=True)
