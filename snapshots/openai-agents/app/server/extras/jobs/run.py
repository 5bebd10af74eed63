"""One run of a job: replays and saves its steps, and leaves between two of them at a shutdown."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from ...core.steps import Step
from ...sessions.outline import TENTATIVE
from ...sessions.views import HeldSession
from ...turns.recordings.log import StepLog
from ...turns.turn import HandedOverError
from ...turns.values import Feature, Finished, Prepared
from . import saved
from .journal import JobJournal


class JobRun(Feature):
    def __init__(self, journal: JobJournal, is_leaving: Callable[[], bool]) -> None:
        self._journal, self._is_leaving = journal, is_leaving
        self._run = journal.runs
        self._open: set[Step] = set()

    def join(self, prepared: Prepared) -> Prepared:
        journal = self._journal
        prepared.request.notes[TENTATIVE] = journal.turn.record.notes[TENTATIVE] = True
        journal.note(prepared)
        log = StepLog(prepared, journal.steps, partial(journal.save_step, self._run))
        log.is_rerun = journal.is_rerun
        # First, since protocols' features read the events that its `before_commit` settles.
        return replace(prepared, features=[self, log, *prepared.features])

    def before_step(self, step: Step) -> None:
        if not self._open and self._is_leaving():
            turn = self._journal.turn
            turn.on_loop(turn.stop, HandedOverError())
        self._open.add(step)
        if step.kind == "model":
            self._journal.unanswered.add(step)

    def after_step(self, step: Step) -> None:
        self._open.discard(step)
        if step.kind == "model" and step.reply is not None:
            self._journal.answered(step)

    async def before_commit(self, session: HeldSession, finished: Finished) -> None:
        await self._journal.quiet()  # or another write might take the steps before the commit
        if splice := self._journal.turn.splice:
            splice.finish(self._journal.turn.feed, finished.record)
        saved.discard(session)
