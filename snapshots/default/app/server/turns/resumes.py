"""A pause that has been answered. A call that ran cannot be undone, so its exchange is not.

Until the resuming turn commits, the paused turn is saved as a finished one, with an `Ending` that
says what became of its calls. So whatever stops the turn, nothing runs twice and nothing is
forgotten.
"""

import asyncio
import logging
from contextlib import suppress

from ..adapters.contract import Run
from ..adapters.reply import results_in
from ..adapters.tool_calls import NOT_STARTED, denial
from ..core.errors import ApiError
from ..core.steps import Step, StepHooks
from ..sessions.envelope import seal
from ..sessions.formats import WITHHELD, Ending, Record, snapshot_name
from ..sessions.snapshots import Snapshot
from ..sessions.views import HeldSession
from . import approvals
from .values import Prepared

logger = logging.getLogger(__name__)
MAY_HAVE_RUN = "Error: the turn was interrupted, and it is not known whether this call took effect."
KEPT = " The calls that were answered stay in the conversation, with their results."
UNWANTED = ("cancelled", "guardrail_tripped")
"""Nobody may go on with a turn that has ended so."""


async def begin(session: HeldSession, prepared: Prepared, run: Run) -> "Resume | None":
    """Use up the answers, before anything runs on them."""
    if not (paused := prepared.origin.pause):
        return None
    # Words that answer questions consent to no call, so a failure may leave their pause open.
    decisions = run.answers.decisions.values()
    if not any(said.by or isinstance(said.answer, bool | None) for said in decisions):
        approvals.mark_used(session.head, paused)
        return None
    run.model_calls.steps.watch(resume := Resume(session, prepared, paused, run))
    approvals.mark_used(session.head, paused)
    session.end_pause(paused.turn, resume.noted)
    await session.save({}, release=False)
    return resume


class Resume(StepHooks):
    """Keeps the saved ending up to date while the turn runs, until `complete` or `fail`."""

    def __init__(self, session: HeldSession, prepared: Prepared, paused: Record, run: Run) -> None:
        self._session, self._paused, self._run = session, paused, run
        self._resumed = prepared.turn.record.resumed
        self._attachments = prepared.attachments
        self._earlier = paused.ending or Ending(calls=[], results={})
        """What an earlier run of this turn has saved."""
        self._is_resumable = bool((attempt := prepared.turn.attempt) and attempt.resumable_until)
        self._live = prepared.origin.snapshot
        self._original = self._live.dump()
        self._used = session.head.used_approvals
        self.noted = self._saved = self._ending(stopped=False)
        self._snapshot: bytes | None = None
        self._beside: set[str] = set()
        """The calls that ran with the first of the answered ones, shown or not."""
        self._writer: asyncio.Task[None] | None = None
        self._open = True

    def before_step(self, step: Step) -> None:
        """A process may die in a model call, so what has run is saved beside it."""
        if step.kind == "model" and self._open and self._note(stopped=False):
            self._run.model_calls.loop.call_soon_threadsafe(self._save_soon)

    async def complete(self) -> None:
        """The turn is about to be committed, and says itself what became of the calls."""
        await self.close()
        _drop(self._session, self._paused)

    async def fail(self, error: ApiError) -> bool:
        """Returns whether what the calls wrote outside the session is to be kept too."""
        await self.close()
        session, paused = self._session, self._paused
        if session.released or not session.certain:
            return False
        session.revert()
        if self._is_bad_answer(error):
            session.head.used_approvals = self._used
            session.head.checkpoints[paused.turn].paused = True
            session.drop_ending(paused.turn)
        elif (
            any(said.approved for said in self._run.answers.decisions.values())
            or (self._is_resumable and error.code not in UNWANTED)
            or await follows_approval(session, paused)
        ):
            self._note(stopped=True)
            await self._save()
            error.message += KEPT
            return error.code != "guardrail_tripped"
        else:
            _drop(session, paused)
        await session.save({}, release=False)
        return False

    async def close(self) -> None:
        """From here the session has one writer again."""
        self._open = False
        if self._writer:
            await asyncio.shield(self._writer)

    def _is_bad_answer(self, error: ApiError) -> bool:
        """Only the framework could tell that it does not fit. That must not cost the pause."""
        waited = self._paused.approvals
        asked = {call.id for name, call in waited.items() if self._paused.is_question(name)}
        # A tool that asks is meant to be entered again. What another answer set off is not.
        is_harmless = self._run.tool_calls.started <= asked and len(waited) == 1
        return error.code == "invalid_request" and is_harmless and not self._earlier.results

    def _ending(self, stopped: bool) -> Ending:
        run, answers = self._run, self._run.answers
        told, held, results = run.reply.results(), run.reply.unjudged, {}
        for call in self._resumed:
            decision, ran = answers.decisions.get(call.id), run.tool_calls.ended.get(call.id)
            if call.id in told or call.id in answers.results:
                results[call.id] = {**answers.results, **told}[call.id]
            elif ran is not None:  # which the agent's filters may not have seen yet
                results[call.id] = WITHHELD if held else ran
            elif decision and not decision.approved:
                results[call.id] = denial(decision)
            elif self._earlier.results.get(call.id, NOT_STARTED) != NOT_STARTED:
                results[call.id] = self._earlier.results[call.id]
            else:
                is_known = stopped and decision and call.id not in run.tool_calls.started
                results[call.id] = NOT_STARTED if is_known else MAY_HAVE_RUN
        withheld = [name for name in results if held and name in told]
        withheld += [name for name in self._earlier.withheld if name not in withheld]
        files = self._attachments.named_in(results[name] for name in results.keys() - withheld)
        files += [file for file in self._earlier.files if file not in files]
        return Ending(calls=self._resumed, results=results, withheld=withheld, files=files)

    def _note(self, stopped: bool) -> bool:
        if (ending := self._ending(stopped)) == self.noted:
            return False
        calls = self._run.tool_calls
        # What a later call or an unfinished one wrote is undone, as in any failed turn.
        self._beside = self._beside or set(calls.started)
        if calls.started <= {*ending.results, *self._beside} and not calls.is_running_approved:
            snapshot = Snapshot.parse(self._original)
            snapshot.state, snapshot.shared = self._live.state, self._live.shared
            try:
                for update in self._run.state_updates:
                    snapshot.native = update(snapshot.native)
                self._snapshot = seal(snapshot.dump())
            except Exception:  # as when it is no JSON, which the commit reports
                logger.warning("the state that an approved call left was not kept", exc_info=True)
        self.noted = ending  # last, since a save that finds it must find its snapshot too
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
        session, ending, snapshot = self._session, self.noted, self._snapshot
        if ending == self._saved:
            return
        session.end_pause(self._paused.turn, ending)
        self._attachments.commit(ending.files)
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


async def pass_over(session: HeldSession, paused: Record, snapshot: Snapshot | None = None) -> None:
    """End a pause, and keep its exchange. Only its `snapshot` has the results that it withheld."""
    approvals.mark_used(session.head, paused)
    calls = [call for call, result in paused.calls() if result is None]
    gated = {call.id for name, call in paused.approvals.items() if not paused.is_question(name)}
    begun = {call.id for call in paused.resumed} - gated
    ran = results_in(snapshot.withheld if snapshot else ())
    results = {
        call.id: ran.get(call.id, MAY_HAVE_RUN if call.id in begun else NOT_STARTED)
        for call in calls
    }
    results |= {call.id: approvals.NOT_RUN for call in paused.client_calls}
    withheld = [name for name in results if name in ran]
    session.end_pause(paused.turn, Ending(calls=calls, results=results, withheld=withheld))
    await session.save({}, release=False)


async def abandon(session: HeldSession, paused: Record, snapshot: Snapshot | None = None) -> None:
    """End a pause that cannot be resumed. Its exchange stays if it has been through an approval."""
    if await follows_approval(session, paused):
        return await pass_over(session, paused, snapshot)
    approvals.mark_used(session.head, paused)
    _drop(session, paused)
    await session.save({}, release=False)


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
