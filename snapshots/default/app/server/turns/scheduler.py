"""Starts and stops turns. Each runs in its own task, so it does not depend on its client."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import replace

from app.server.context import Caller
from app.server.errors import ApiError, StoreUnavailableError, TurnCancelledError, internal_error
from app.server.sessions import signals
from app.server.sessions.leases import RENEW_SECONDS, Sessions
from app.server.sessions.views import HeldSession
from app.server.settings import Settings
from app.server.stores.contract import Key
from app.server.turns.journal import Journal
from app.server.turns.request import Plan, TurnRequest
from app.server.turns.runner import AgentRunner
from app.server.turns.slots import FULL, Slots
from app.server.turns.transaction import Join, Transaction
from app.server.turns.turn import Turn

logger = logging.getLogger(__name__)


class Scheduler:
    def __init__(self, settings: Settings, sessions: Sessions, agent: AgentRunner) -> None:
        self.checkpoints = 0
        """How many earlier snapshots a session keeps. Protocols that rewind raise it."""
        self.observers: list[Callable[[Turn], AbstractContextManager[object]]] = [_log]
        """Each is entered around a turn, in its task; the turn has ended when it is left."""
        self.joins: list[Join] = []
        self._settings = settings
        self._sessions = sessions
        self._agent = agent
        self._active: dict[Key, list[Turn]] = {}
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

    def running(self, key: Key) -> Turn | None:
        """The session's turn in this process, from when it has passed its checks."""
        first = next(iter(self._active.get(key, ())), None)
        return first if first and first.attempt else None

    def running_for(self, user: str) -> list[Turn]:
        return [turn for key in self._active if key.user == user and (turn := self.running(key))]

    def start(
        self,
        caller: Caller,
        session_id: str,
        request_id: str,
        ask: TurnRequest | Plan,
        background: bool = False,
    ) -> Turn:
        turn = Turn(caller, session_id, request_id, self._settings, background)
        if refusal := self._refusal(turn.key):
            turn.stop(ApiError("busy", f"{refusal}. Try again shortly."))
        else:
            self._add(turn)
        task = asyncio.create_task(self._run(turn, ask))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return turn

    async def cancel(self, key: Key, number: int | None = None) -> bool:
        """Stop the session's running turn, in whichever process has it, if it has that number."""
        if number is not None:
            if turn := self.running(key):
                return turn.record.turn == number and turn.stop(TurnCancelledError())
            session = await self._sessions.find(key)
            is_it = session and session.head.running and session.head.running.turn == number
            return bool(is_it) and await self._cancel_elsewhere(key)
        first = next(iter(self._active.get(key, ())), None)
        # Also one that still waits for the lease, whose holder may be a dead process.
        stopped = first is not None and first.stop(TurnCancelledError())
        if first and first.held_at is not None:
            return stopped
        return (
            await self._sessions.store.cancel(key) or stopped or await self._cancel_elsewhere(key)
        )

    async def _cancel_elsewhere(self, key: Key) -> bool:
        await self._sessions.vigil.abandoned_at(key)  # a lease that ran out takes no mark
        return await self._sessions.store.cancel(key)

    async def delete(self, key: Key) -> bool:
        waiting = list(self._active.get(key, []))
        stopped = [turn.stop(TurnCancelledError("The session was deleted")) for turn in waiting]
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

    def _stop_all(self) -> None:
        for turns in self._active.values():
            for turn in turns:
                turn.stop(TurnCancelledError("The server shut down before the turn ended"))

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
        if not turns:
            del self._active[key]
        self._turns_of[key.user] -= 1
        if not self._turns_of[key.user]:
            del self._turns_of[key.user]

    async def _run(self, turn: Turn, ask: TurnRequest | Plan) -> None:
        with ExitStack() as observing:
            error = None
            try:
                for observer in self.observers:
                    observing.enter_context(observer(turn))
                await self._transact(turn, ask)
            except ApiError as refused:
                error = refused
            except asyncio.CancelledError:
                error = TurnCancelledError()
            except Exception:
                logger.exception("request_id=%s failed", turn.request_id)
                error = internal_error()
            if turn in self._active.get(turn.key, ()):
                self._remove(turn)
            turn.end(error)
            await asyncio.sleep(0)  # the client hears before the log and metrics are written

    async def _transact(self, turn: Turn, ask: TurnRequest | Plan) -> None:
        turn.allow_stop()
        waited_for: list[asyncio.Task[str | None]] = []

        def on_wait() -> None:
            if self._sessions.store.shared and not waited_for:
                waited_for.append(asyncio.create_task(self._announce(turn.key)))

        async with self._sessions.hold(turn.key, turn.stop, on_wait) as session:
            turn.held_at = time.monotonic()
            if waited_for and (incarnation := await waited_for[0]):
                await signals.take(self._sessions, turn.key)
                if incarnation != session.head.incarnation:
                    raise TurnCancelledError("The session was deleted")
            # Under the lease, so that it keeps its place and any replica can cancel it.
            await self._slots.wait(turn.key, self._settings.turn_timeout_seconds)
            await self._hold(turn, ask, session)

    async def _announce(self, key: Key) -> str | None:
        """The incarnation that a turn waits for, so that it notices a delete sent to another
        process. A first turn that fails must then leave its session, or it would look deleted."""
        with suppress(ApiError):
            if session := await self._sessions.find(key):
                if not session.head.turn:
                    await signals.send(self._sessions, key, waiting=True)
                return session.head.incarnation
        return None

    async def _hold(self, turn: Turn, ask: TurnRequest | Plan, session: HeldSession) -> None:
        name = "background_timeout_seconds" if turn.background else "turn_timeout_seconds"
        seconds = getattr(self._settings, name)
        message = f"The turn took over {seconds:g} s (AGENT_{name.upper()}) and was undone."
        timer = asyncio.get_running_loop().call_later(
            seconds, turn.stop, ApiError("turn_timeout", message)
        )
        journal, error = Journal(self._sessions, session, turn), None
        try:
            request = ask if isinstance(ask, TurnRequest) else await ask(session)
            if turn.background:
                request = self._patient(request)
            transaction = Transaction(self._settings, self._agent, session, turn, request, journal)
            await transaction.run(self.checkpoints, self.joins)
        except BaseException as raised:
            error = turn.error or (raised if isinstance(raised, ApiError) else internal_error())
            if turn.background and turn.began and (turn.error or isinstance(raised, Exception)):
                turn.seal()
                with suppress(ApiError):
                    await self._wait_for_store(turn, session)  # or it would pass for interrupted
            raise
        finally:
            timer.cancel()
            turn.seal()  # a late stop must not interrupt the release of the lease
            journal.close(error)

    def _patient(self, request: TurnRequest) -> TurnRequest:
        """Nobody waits for a background turn's reply, so its commit can wait for the store."""

        async def before_commit(turn: Turn, session: HeldSession) -> None:
            await self._wait_for_store(turn, session)
            if request.before_commit:
                await request.before_commit(turn, session)

        return replace(request, before_commit=before_commit)

    async def _wait_for_store(self, turn: Turn, session: HeldSession) -> None:
        while True:
            try:
                return await session.confirm()
            except StoreUnavailableError:
                if not self.may_outlast_outage(turn.held_at or 0):
                    raise
            await asyncio.sleep(RENEW_SECONDS)


@contextmanager
def _log(turn: Turn) -> Iterator[None]:
    yield
    logging.getLogger("app.turn").info(
        "request_id=%s session=%r turn=%s outcome=%s seconds=%.3f",
        turn.request_id,
        turn.key.session_id,
        turn.record.turn or "-",
        turn.outcome,
        time.monotonic() - turn.created_at,
    )
