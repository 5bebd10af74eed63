"""Runs each background turn as a job, takes over those of other processes, and keeps their place."""

import asyncio
import math
import secrets
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from ...core.context import Caller
from ...core.errors import ApiError, StoreUnavailableError, TurnCancelledError
from ...sessions.formats import Attempt, Head
from ...sessions.leases import backoff
from ...sessions.views import HeldSession, Session
from ...stores.contract import Key
from ...turns.journal import Journal
from ...turns.replicas import signals
from ...turns.replicas.scheduler import SharedScheduler
from ...turns.replicas.watching import SharedWatcher
from ...turns.scheduler import DELETED
from ...turns.turn import HandedOverError, Turn
from ...turns.values import Plan, TurnRequest
from ...turns.watching import Coordination
from .journal import CANCEL, JobJournal
from .turn import JobTurn

IN_USE = "A background turn is still using this session."


class JobScheduler(SharedScheduler):
    _leaves_at = math.inf

    def journal(self, key: Key) -> JobJournal | None:
        """That of the turn which holds the session here, if it is a job."""
        return found if isinstance(found := self._journals.get(key), JobJournal) else None

    def running(self, key: Key) -> Journal | None:
        journal = super().running(key)
        return None if journal and journal.turn.handed_over else journal

    async def plan_again(self, session: Session) -> TurnRequest:
        journal = self.journal(session.key)
        assert journal
        return await journal.plan(session)

    def take_over(self, key: Key) -> Turn | None:
        """It comes to nothing if there is no room here, or another process is quicker."""
        if self._refusal(key):
            return None
        turn = JobTurn(Caller(key.user), key.session_id, secrets.token_hex(8), self._settings)
        turn.is_takeover = turn.is_saved = True
        return self._launch(turn, self.plan_again)

    async def cancel(self, key: Key, number: int | None = None) -> bool:
        """A job may be between two processes, or its own may die before it has stopped."""
        job, is_here = None, bool(self.running(key))
        with suppress(StoreUnavailableError):
            job = _job_in(session.head) if (session := await self._sessions.find(key)) else None
            if job and number in (None, job.turn):
                await signals.send(self._sessions, key, {CANCEL: job.id})
        if (stopped := await super().cancel(key, number)) or not job:
            return stopped
        session = (
            None if is_here or number not in (None, job.turn) else await self._sessions.find(key)
        )
        if session and session.head.running and session.head.running.id == job.id:
            return True
        await signals.take(self._sessions, key, CANCEL)
        failure = session and session.head.last_error
        return bool(failure and failure.attempt.id == job.id and failure.code == "cancelled")

    def open(self) -> None:
        super().open()
        self._leaves_at = math.inf

    def close(self) -> None:
        super().close()
        halfway = time.monotonic() + self._settings.shutdown_seconds / 2
        self._leaves_at = min(self._leaves_at, halfway)

    def is_leaving(self) -> bool:
        """Whether a step that began now might be cut off by the shutdown."""
        return time.monotonic() >= self._leaves_at

    def _new_turn(self, caller: Caller, session_id: str, request_id: str, background: bool) -> Turn:
        if background and self._sessions.store.shared:
            return JobTurn(caller, session_id, request_id, self._settings)
        return super()._new_turn(caller, session_id, request_id, background)

    def _add(self, turn: Turn) -> None:
        super()._add(turn)
        if _is_takeover(turn):  # it came before all that wait here
            self._active[turn.key].insert(0, self._active[turn.key].pop())

    @asynccontextmanager
    async def _hold(self, turn: Turn) -> AsyncIterator[HeldSession]:
        if _is_takeover(turn):
            async with self._sessions.hold(turn.key, turn.stop, _give_way) as session:
                yield session
            return
        pauses = backoff(self._settings.turn_timeout_seconds + self._settings.lease_seconds, IN_USE)
        while True:
            async with super()._hold(turn) as session:
                if not session.head.running:
                    yield session
                    return
            while await self._must_wait(turn, session.head.incarnation):
                await asyncio.sleep(next(pauses))

    async def _must_wait(self, turn: Turn, incarnation: str) -> bool:
        """It leaves the lease alone, for whoever takes the job over."""
        session = await self._sessions.find(turn.key)
        if not session or session.head.incarnation != incarnation:
            raise TurnCancelledError(DELETED)
        return bool(_job_in(session.head)) or turn is not self._active[turn.key][0]

    async def _conduct(self, session: HeldSession, turn: Turn, ask: TurnRequest | Plan) -> None:
        if not isinstance(turn, JobTurn):
            return await super()._conduct(session, turn, ask)
        journal = self._journals[turn.key] = JobJournal(self._sessions, session, turn)
        if turn.is_takeover:
            if not session.head.running:
                raise HandedOverError
            turn.agent = self.roster.owner(session.head)
            await journal.adopt(session.head.running)
        while True:
            try:
                return await self._lifecycle.run(session, journal, ask)
            except ApiError:
                if not journal.wait:
                    raise
            ask = journal.plan


def _is_takeover(turn: Turn) -> bool:
    return isinstance(turn, JobTurn) and turn.is_takeover


def _job_in(head: Head) -> Attempt | None:
    return head.running if head.running and head.running.is_resumable else None


def _give_way() -> None:
    raise HandedOverError


WITH_JOBS = Coordination(JobScheduler, SharedWatcher)
