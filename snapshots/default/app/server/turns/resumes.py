"""A pause that has been answered. A call that ran cannot be undone, so its exchange is not.

Until the resuming turn commits, the paused turn is saved as a finished one, with an `Ending` that
says what became of its calls. So whatever stops the turn, nothing runs twice and nothing is
forgotten.
"""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from app.server.adapters.tool_calls import denial
from app.server.errors import ApiError
from app.server.events import Answers
from app.server.sessions.formats import WITHHELD, Ending, Record, seal, snapshot_name
from app.server.sessions.snapshots import Snapshot
from app.server.sessions.views import HeldSession
from app.server.turns import approvals
from app.server.turns.turn import Turn

logger = logging.getLogger(__name__)
MAY_HAVE_RUN = "Error: the turn was interrupted, and it is not known whether this call took effect."
KEPT = " The calls that were answered stay in the conversation, with their results."
NOT_STARTED = "Error: the turn ended before this call was started."


class Resume:
    def __init__(
        self, session: HeldSession, turn: Turn, paused: Record, answers: Answers, live: Snapshot
    ) -> None:
        """`live` is the paused snapshot, which the agent is about to work on."""
        self._session, self._turn, self._paused, self._answers = session, turn, paused, answers
        self._live, self._original = live, live.dump()
        self._used = session.head.used_approvals
        self._update_native: Callable[[Any], Any] = lambda state: state
        self._loop = asyncio.get_running_loop()
        self._noted = self._saved = self._ending(stopped=False)
        self._snapshot: bytes | None = None
        self._beside: set[str] = set()
        """The calls that ran with the first of the answered ones, shown or not."""
        self._writer: asyncio.Task[None] | None = None
        self._open = True

    def keep_state(self, update: Callable[[Any], Any]) -> None:
        self._update_native = update

    async def begin(self) -> None:
        approvals.mark_used(self._session.head, self._paused)
        self._session.end_pause(self._paused.turn, self._noted)
        await self._session.save({}, release=False)

    def before_model_call(self) -> None:
        """From any thread. A process may die in the call, so what has run is saved beside it."""
        if self._open and self._note(stopped=False):
            self._loop.call_soon_threadsafe(self._save_soon)

    async def close(self) -> None:
        """The agent has stopped. From here the session has one writer again."""
        self._open = False
        if self._writer:
            await asyncio.shield(self._writer)

    def complete(self) -> None:
        """The turn is being committed, and says itself what became of the calls."""
        _drop(self._session, self._paused)

    async def fail(self, error: BaseException) -> bool:
        """Returns whether the exchange is kept."""
        await self.close()
        session, paused = self._session, self._paused
        session.revert()
        if isinstance(error, ApiError) and self._is_bad_answer(error):
            session.head.used_approvals, session.head.checkpoints[paused.turn].paused = (
                self._used,
                True,
            )
            session.drop_ending(paused.turn)
        elif any(said.approved for said in self._answers.decisions.values()) or (
            await follows_approval(session, paused)
        ):
            self._note(stopped=True)
            await self._save()
            return True
        else:
            _drop(session, paused)
        await session.save({}, release=False)
        return False

    def _is_bad_answer(self, error: ApiError) -> bool:
        """Only the framework could tell that it does not fit. That must not cost the pause."""
        waited = self._paused.approvals
        asked = {call.id for name, call in waited.items() if self._paused.is_question(name)}
        # A tool that asks is meant to be entered again. What another answer set off is not.
        is_harmless = self._turn.tool_calls.started <= asked and len(waited) == 1
        return error.code == "invalid_request" and is_harmless

    def _ending(self, stopped: bool) -> Ending:
        turn, answers = self._turn, self._answers
        told, held, results = turn.reply.results(), turn.reply.unjudged, {}
        for call in turn.record.resumed:
            decision, ran = answers.decisions.get(call.id), turn.tool_calls.ended.get(call.id)
            if call.id in told or call.id in answers.results:
                results[call.id] = {**answers.results, **told}[call.id]
            elif ran is not None:  # which the agent's filters may not have seen yet
                results[call.id] = WITHHELD if held else ran
            elif decision and not decision.approved:
                results[call.id] = denial(decision)
            else:
                is_known = stopped and decision and call.id not in turn.tool_calls.started
                results[call.id] = NOT_STARTED if is_known else MAY_HAVE_RUN
        withheld = [name for name in results if held and name in told]
        return Ending(calls=turn.record.resumed, results=results, withheld=withheld)

    def _note(self, stopped: bool) -> bool:
        if (ending := self._ending(stopped)) == self._noted:
            return False
        self._noted, calls = ending, self._turn.tool_calls
        # What a later call or an unfinished one wrote is undone, as in any failed turn.
        self._beside = self._beside or set(calls.started)
        if calls.started <= {*ending.results, *self._beside} and not calls.is_running_approved:
            snapshot = Snapshot.parse(self._original)
            snapshot.state, snapshot.shared = self._live.state, self._live.shared
            try:
                snapshot.native = self._update_native(snapshot.native)
                self._snapshot = seal(snapshot.dump())
            except Exception:  # as when it is no JSON, which the commit reports
                logger.warning("the state that an approved call left was not kept", exc_info=True)
        return True

    def _save_soon(self) -> None:
        async def save(earlier: asyncio.Task[None] | None) -> None:
            if earlier:
                await earlier
            with suppress(ApiError):
                await self._save()

        if self._open:
            self._writer = asyncio.create_task(save(self._writer))

    async def _save(self) -> None:
        session, ending, snapshot = self._session, self._noted, self._snapshot
        if ending == self._saved:
            return
        session.end_pause(self._paused.turn, ending)
        put = {}
        if snapshot:
            checkpoint = session.head.checkpoints[self._paused.turn]
            session.head.size -= checkpoint.size
            checkpoint.base, checkpoint.size = 0, len(snapshot)
            put[snapshot_name(self._paused.turn)] = snapshot
        try:
            await session.save(put, release=False)
        except ApiError:
            session.revert()
            raise
        self._saved = ending


async def abandon(session: HeldSession, paused: Record) -> bool:
    """End a pause that will get no answer. Returns whether its exchange is kept. It is saved with
    the session's next `save`."""
    approvals.mark_used(session.head, paused)
    if not await follows_approval(session, paused):
        _drop(session, paused)
        return False
    calls = [call for call, result in paused.calls() if result is None]
    results = {call.id: NOT_STARTED for call in calls}
    results |= {call.id: approvals.NOT_RUN for call in paused.client_calls}
    session.end_pause(paused.turn, Ending(calls=calls, results=results))
    return True


async def follows_approval(session: HeldSession, record: Record) -> bool:
    """Whether its exchange has been through one already."""
    while record.prompt is None and record.parent:
        [record] = await session.records([record.parent])
        if record.approvals:
            return True
    return False


def _drop(session: HeldSession, paused: Record) -> None:
    head = session.head
    if head.tip == paused.turn:
        head.tip = head.checkpoints[paused.turn].previous or 0
    session.drop_ending(paused.turn)
    session.drop_checkpoint(paused.turn)
