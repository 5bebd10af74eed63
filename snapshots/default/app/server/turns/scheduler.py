"""Admits and stops turns. Each runs in its own task, so it does not depend on its client."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager
from functools import partial
from typing import Any

from ..core.context import Caller
from ..core.errors import ApiError, TurnCancelledError
from ..core.owner import PACKAGE
from ..sessions.repository import Sessions
from ..sessions.views import HeldSession
from ..stores.contract import Key
from .agent import Agent
from .journal import Journal, note_interrupted
from .lifecycle import Lifecycle, as_api_error
from .roster import Roster
from .slots import FULL, Slots
from .turn import Turn
from .values import Feature, Plan, TurnRequest

DELETED = "The session was deleted"
SHUT_DOWN = "The server shut down before the turn ended, and nothing of it was saved."


class Scheduler:
    _journal_type = Journal

    def __init__(
        self, sessions: Sessions, agents: Mapping[str, Agent], features: Sequence[Feature]
    ) -> None:
        self.roster = Roster(agents)
        self.changed_at = time.time()
        """When it last went from idle to busy, or back."""
        self._settings = settings = self.roster.default.settings
        self._sessions = sessions
        self.features = features
        self._lifecycle = Lifecycle(self.roster, features, self.may_outlast_outage)
        self._active: dict[Key, list[Turn]] = {}
        self._journals: dict[Key, Journal] = {}
        self._turns_of: Counter[str] = Counter()
        self._slots = Slots(settings.max_running_turns)
        self._tasks: set[asyncio.Task[None]] = set()
        self._deadline: asyncio.TimerHandle | None = None

    @property
    def busy(self) -> bool:
        return bool(self._tasks)

    @property
    def longest_seconds(self) -> float:
        return max(self._settings.background_timeout_seconds, self._settings.turn_timeout_seconds)

    def may_outlast_outage(self, since: float) -> bool:
        """Whether to wait on for the store, for a turn that was running at that time."""
        return not self._deadline and time.monotonic() < since + self.longest_seconds

    def running(self, key: Key) -> Journal | None:
        """That of the session's turn in this process, from when it has passed its checks."""
        journal = self._journals.get(key)
        return journal if journal and journal.turn.attempt else None

    def running_for(self, user: str) -> list[Turn]:
        journals = (self.running(key) for key in self._active if key.user == user)
        return [journal.turn for journal in journals if journal]

    def start(
        self,
        caller: Caller,
        session_id: str,
        request_id: str,
        ask: TurnRequest | Plan,
        background: bool = False,
    ) -> Turn:
        if isinstance(ask, TurnRequest):  # a wrong name need not wait for the session
            self.roster.check(ask.agent)
        return self._launch(self._new_turn(caller, session_id, request_id, background), ask)

    def _new_turn(self, caller: Caller, session_id: str, request_id: str, background: bool) -> Turn:
        return Turn(caller, session_id, request_id, self._settings.max_session_bytes, background)

    def _launch(self, turn: Turn, ask: TurnRequest | Plan) -> Turn:
        if refusal := self._refusal(turn.key):
            turn.stop(ApiError("busy", f"{refusal}. Try again shortly."))
        else:
            self._add(turn)
        task = asyncio.create_task(self._run(turn, ask))
        self._count(self._tasks.add, task)
        task.add_done_callback(partial(self._count, self._tasks.discard))
        return turn

    async def cancel(self, key: Key, number: int | None = None) -> bool:
        """Stop the session's running turn, if it has that number."""
        turn = next(iter(self._active.get(key, ())), None)
        if number is not None:
            journal = self.running(key)
            turn = journal.turn if journal and journal.turn.record.turn == number else None
        return turn is not None and turn.stop(TurnCancelledError())

    async def delete(self, key: Key) -> bool:
        waiting = list(self._active.get(key, []))
        stopped = [turn.stop(TurnCancelledError(DELETED)) for turn in waiting]
        return await self._sessions.delete(key) or any(stopped)

    def open(self) -> None:
        if self._deadline:
            self._deadline.cancel()
        self._deadline = None

    def close(self) -> None:
        """Take no more turns, and stop those that outlast AGENT_SHUTDOWN_SECONDS."""
        if not self._deadline:
            seconds = self._settings.shutdown_seconds
            self._deadline = asyncio.get_running_loop().call_later(seconds, self._stop_all)

    async def drain(self) -> None:
        self.close()
        if self._tasks:
            await asyncio.wait(self._tasks)

    def _count(self, change: Callable[[Any], None], task: asyncio.Task[None]) -> None:
        was_busy = self.busy
        change(task)
        if self.busy != was_busy:
            self.changed_at = time.time()

    def _stop_all(self) -> None:
        for turns in self._active.values():
            for turn in turns:
                turn.stop(ApiError("shutting_down", SHUT_DOWN))

    def _refusal(self, key: Key) -> str | None:
        if self._deadline:
            return "The server is shutting down"
        if len(self._active.get(key, ())) > self._settings.max_queued_turns:
            return "Too many turns are waiting for this session (AGENT_MAX_QUEUED_TURNS)"
        if (most := self._settings.max_turns_per_user) and self._turns_of[key.user] >= most:
            return "You have all the turns that one user may (AGENT_MAX_TURNS_PER_USER)"
        if key not in self._active and not self._slots.has_room_for(key.user):
            return FULL
        return None

    def _add(self, turn: Turn) -> None:
        if turn.key not in self._active:
            self._slots.join(turn.key)
        self._active.setdefault(turn.key, []).append(turn)
        self._turns_of[turn.key.user] += 1

    def _remove(self, turn: Turn) -> None:
        key, turns = turn.key, self._active[turn.key]
        if turn is turns[0]:
            self._slots.leave(key, rejoin=len(turns) > 1)
        turns.remove(turn)
        if key in self._journals and self._journals[key].turn is turn:
            del self._journals[key]
        if not turns:
            del self._active[key]
        self._turns_of[key.user] -= 1
        if not self._turns_of[key.user]:
            del self._turns_of[key.user]

    async def _run(self, turn: Turn, ask: TurnRequest | Plan) -> None:
        with ExitStack() as observing:
            error = None
            try:
                for feature in self.features:
                    observing.enter_context(feature.around_turn(turn))
                await self._admit(turn, ask)
            except (Exception, asyncio.CancelledError) as raised:
                error = as_api_error(raised, turn.request_id)
            if turn in self._active.get(turn.key, ()):
                self._remove(turn)
            turn.end(error)
            await asyncio.sleep(0)  # the client hears before the log and metrics are written
        _log(turn)

    async def _admit(self, turn: Turn, ask: TurnRequest | Plan) -> None:
        turn.allow_stop()
        async with self._hold(turn) as session:
            turn.note_held()
            with turn.uninterrupted():
                await note_interrupted(self._sessions, self.features, session)
            # Under the lease, so that it keeps its place and any replica can cancel it.
            await self._slots.wait(turn.key, self._settings.turn_timeout_seconds)
            await self._conduct(session, turn, ask)

    async def _conduct(self, session: HeldSession, turn: Turn, ask: TurnRequest | Plan) -> None:
        journal = self._journals[turn.key] = self._journal_type(self._sessions, session, turn)
        await self._lifecycle.run(session, journal, ask)

    @asynccontextmanager
    async def _hold(self, turn: Turn) -> AsyncIterator[HeldSession]:
        """A turn must not begin anew a session that `agent sessions` deleted while it waited."""

        def on_lost(error: ApiError) -> None:  # in a store that is not shared, only by a delete
            turn.found_deleted |= turn.stop(error)

        ahead = [each for each in self._active[turn.key] if not each.sealed]
        async with self._sessions.hold(turn.key, on_lost) as session:
            if any(each.found_deleted for each in ahead):
                raise TurnCancelledError(DELETED)
            yield session


def _log(turn: Turn) -> None:
    logging.getLogger(f"{PACKAGE}.turn").info(
        "request_id=%s session=%r turn=%s outcome=%s seconds=%.3f",
        turn.request_id,
        turn.key.session_id,
        turn.record.turn or "-",
        turn.outcome,
        time.monotonic() - turn.created_at,
    )
