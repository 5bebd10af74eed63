"""One turn as a transaction: prepare, execute, commit. `Lifecycle.run` is the whole of it."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from ..core.errors import (
    ApiError,
    StoreUnavailableError,
    TurnCancelledError,
    UnreadableStateError,
    internal_error,
)
from ..sessions.leases import RENEW_SECONDS
from ..sessions.views import HeldSession, now
from . import resumes
from .commit import commit, saving
from .execute import execute, new_run, started_calls
from .journal import Journal
from .prepare import prepare
from .roster import Roster
from .turn import Turn
from .values import Feature, Plan, Prepared, Replay, TurnRequest

logger = logging.getLogger(__name__)


class Lifecycle:
    def __init__(
        self,
        roster: Roster,
        features: Sequence[Feature],
        may_wait: Callable[[float], bool],
    ) -> None:
        """`may_wait` says whether a turn that began at that time may wait on for the store."""
        self._roster, self._features = roster, features
        self._settings, self._may_wait = roster.default.settings, may_wait

    async def run(self, session: HeldSession, journal: Journal, ask: TurnRequest | Plan) -> None:
        turn = journal.turn
        features = journal.features = self._features
        timer = self._time_limit(turn)
        prepared = run = resume = error = None
        try:
            request = ask if isinstance(ask, TurnRequest) else await ask(session)
            agent = self._roster.claim(session, request.agent)
            turn.agent = agent.name
            prepared = await prepare(session, turn, request, agent, features)
            if isinstance(prepared, Replay):
                return turn.replay(prepared.record)
            run, journal.features = new_run(prepared), prepared.features
            with turn.uninterrupted():
                await journal.open(prepared)
                resume = await resumes.begin(session, prepared, run)
            turn.begin()
            try:
                finished = await execute(prepared, run)
            except UnreadableStateError as unreadable:
                resume = None  # nothing has run, even if the next line raises
                prepared = await self._prepare_again(session, prepared, unreadable)
                journal.features = prepared.features
                finished = await execute(prepared, run := new_run(prepared))
            await self._await_store(session, turn)
            if resume:
                await resume.complete()
            await commit(session, finished)
            turn.shared = finished.snapshot.shared
        except BaseException as raised:
            turn.seal()  # a late stop must not interrupt what is written next
            error = turn.error or as_api_error(raised, turn.request_id)
            if journal.goes_on(error):
                if resume:
                    await resume.close()
                raise error from None
            if run and turn.began:
                error.tool_calls = started_calls(turn.record, run)
            with suppress(ApiError):  # what was saved when it began is true, if less exact
                if turn.began and (turn.error or isinstance(raised, Exception)):
                    await self._await_store(session, turn)  # or it would pass for interrupted
                if resume and isinstance(prepared, Prepared) and await resume.fail(error):
                    async with saving(session, prepared.features):
                        await session.save({}, release=False)
            raise error from None
        finally:
            timer.cancel()
            await journal.close(error)

    def _time_limit(self, turn: Turn) -> asyncio.TimerHandle:
        name = "background_timeout_seconds" if turn.background else "turn_timeout_seconds"
        seconds = getattr(self._settings, name)
        message = f"The turn took over {seconds:g} s (AGENT_{name.upper()}) and was undone."
        if turn.attempt:  # it has been run before
            seconds -= (now() - turn.attempt.started_at) / 1e6
        loop = asyncio.get_running_loop()
        return loop.call_later(seconds, turn.stop, ApiError("turn_timeout", message))

    async def _prepare_again(
        self, session: HeldSession, first: Prepared, error: UnreadableStateError
    ) -> Prepared:
        """The agent cannot go on from the snapshot. Raises unless its text may stand in."""
        turn, pause = first.turn, first.origin.pause
        if pause and pause.ending:  # an earlier run has acted on the answers
            raise error
        if pause and pause.approvals:  # no answer can resume it, so it must not hold up prompts
            with turn.uninterrupted():
                await resumes.abandon(session, pause, first.origin.snapshot)
        request = replace(first.request, parent=first.origin.turn, words=None)
        again = await prepare(session, turn, request, first.agent, self._features, error)
        assert isinstance(again, Prepared)
        return again

    async def _await_store(self, session: HeldSession, turn: Turn) -> None:
        """Nobody waits for a background turn's reply, so it can outlast an outage."""
        while turn.background:
            try:
                return await session.confirm()
            except StoreUnavailableError:
                if not self._may_wait(turn.held_at or time.monotonic()):
                    raise
            await asyncio.sleep(RENEW_SECONDS)


def as_api_error(raised: BaseException, request_id: str) -> ApiError:
    if isinstance(raised, ApiError):
        return raised
    if isinstance(raised, asyncio.CancelledError):
        return TurnCancelledError()
    logger.error("request_id=%s failed", request_id, exc_info=raised)
    return internal_error()
