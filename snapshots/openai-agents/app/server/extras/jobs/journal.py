"""Saves a job as it runs, reads it back, and decides what an error means for it."""

import asyncio
import logging
import random
from contextlib import suppress

from ...adapters.failures import is_outage
from ...core.errors import ApiError, NoSessionError, StoreUnavailableError, TurnCancelledError
from ...core.events import Event
from ...core.steps import Step
from ...sessions.envelope import seal
from ...sessions.formats import Attempt, Ending, Record, decode
from ...sessions.repository import Sessions
from ...sessions.views import HeldSession, Session, now
from ...turns.replicas import signals
from ...turns.replicas.journal import Batch, SharedJournal
from ...turns.turn import HandedOverError
from ...turns.values import Prepared, TurnRequest
from . import saved
from .saved import Job
from .turn import NOT_ITS_FAULT, JobTurn

logger = logging.getLogger(__name__)
CANCEL = "cancel"
"""A signal. A lease's own mark goes with the lease."""
MAX_DEATHS = 5
FIRST_WAIT, LONGEST_WAIT = 1.0, 60.0
LONGEST_STORE_WAIT = 2.0
GIVEN_UP = (
    f"The turn lost its process {MAX_DEATHS} times, and may be the cause, so it was given up. Its "
    "tools may have run. POST /sessions/{id}/resume goes on with it."
)


class NotResumableError(ApiError):
    def __init__(self) -> None:
        message = (
            "There is nothing to resume. The session's latest turn must have run in the "
            "background and failed, and not by a cancel or a guardrail."
        )
        super().__init__("not_resumable", message, 409)


class JobJournal(SharedJournal):
    turn: JobTurn

    def __init__(self, sessions: Sessions, session: HeldSession, turn: JobTurn) -> None:
        super().__init__(sessions, session, turn)
        self.job: Job | None = None
        self.steps: list[bytes] = []
        """Those of earlier runs."""
        self.is_rerun = False
        self.runs = 0
        """How many have failed here."""
        self.unanswered: set[Step] = set()
        """This run's model calls that have had no reply."""
        self.wait: float | None = None
        """The seconds until the next run, if there is to be one in this process."""
        self._request = b""
        self._ending: Ending | None = None
        self._backoff = FIRST_WAIT
        self._writing = asyncio.Lock()

    async def adopt(self, attempt: Attempt) -> None:
        """Take the place of the journal in the process that has gone."""
        head, opening = self._session.head, Record()
        parts, sent = await self._session.parts(attempt.part_names), list[Event]()
        with suppress(ApiError):  # damaged events must not cost the turn
            opening = decode(Record, parts.get(attempt.part_names[0]))
            for name in attempt.part_names[1:]:
                sent += decode(Batch, parts.get(name)).events
        deaths = attempt.deaths + (saved.HANDED_OVER not in head.tags)
        self._attempt = attempt.model_copy(update={"deaths": deaths})
        head.tag(saved.HANDED_OVER, on=False)
        await self._session.annotate(running=self._attempt)  # before any of the owner's code runs
        # A reader elsewhere has asked for events once, and of the other process.
        self.title, self._written, self._joined = head.title, len(sent), True
        self.turn.adopt(self._attempt, opening, sent)

    async def plan(self, session: Session) -> TurnRequest:
        """The request again: after a takeover or an outage, or else for the caller's `resume`."""
        turn, wait, self.wait = self.turn, self.wait, None
        turn.allow_stop()
        if wait:
            await asyncio.sleep(wait)
            async with self._writing:
                self._session.revert()
        if self._attempt:
            if (await signals.take(self._sessions, turn.key)).get(CANCEL) == self._attempt.id:
                raise TurnCancelledError
            if self._attempt.deaths >= MAX_DEATHS:
                raise ApiError("interrupted", GIVEN_UP, 409)
        if not session.head.updated_at:
            raise NoSessionError
        job, failure = await Job.read(session), session.head.last_error
        attempt = self._attempt or (failure and failure.attempt)
        if not (job and attempt and job.attempt == attempt.id):
            raise NotResumableError
        if turn.is_takeover:
            turn.caller = job.caller(turn.key.user)
        if job.had_token and not turn.caller.token:
            turn.lack_token()
        self.job, self.steps = job, await saved.read_steps(session)
        self._ending, self.unanswered = await job.rewind(self._session), set()
        self.is_rerun = True
        turn.start_over()
        return job.request

    def note(self, prepared: Prepared) -> None:
        """Before the owner's `before_turn`, which may put anything into the context."""
        if self.job:
            self.job.restore_pause(prepared, self._ending)
        if not self._attempt:
            self.job = Job.of(prepared, had_token=bool(self.job and self.job.had_token))
            self._request = self.job.dump()

    async def open(self, prepared: Prepared) -> None:
        if not self._attempt:
            self._session.keep(saved.JOB, self._request)
            self._session.head.tag(saved.RUNNING)
            await super().open(prepared)
        elif not self._task:
            self._task = asyncio.create_task(self._serve())
        self.turn.is_saved, self.turn.on_follow = True, self._hurry
        if self.turn.is_followed:
            self._hurry()

    async def save_step(self, run: int, entry: bytes) -> None:
        """Returns once it is stored, however long the store is down."""
        try:
            await asyncio.shield(self._write_step(run, entry))
        except ApiError as error:
            if run == self.runs:  # frameworks swallow exceptions
                self.turn.stop(error)
            raise

    def answered(self, step: Step) -> None:
        """A model call has had its reply."""
        self.unanswered.discard(step)
        if not step.replayed:
            self._backoff = FIRST_WAIT

    async def _write_step(self, run: int, entry: bytes) -> None:
        session, turn, pause = self._session, self.turn, 0.1
        async with self._writing:
            name = f"{saved.STEPS}{len(session.head.kept(saved.STEPS))}"
            while run == self.runs and not turn.sealed:
                session.keep(name, seal(entry))
                # Retention must not take the session for idle while it has no lease.
                fields = {"updated_at": now()} if turn.settings.retention_seconds else {}
                try:
                    await session.annotate(None, release=False, flush=True, **fields)
                except StoreUnavailableError:
                    await asyncio.sleep(pause := min(2 * pause, LONGEST_STORE_WAIT))
                else:
                    if name in session.head.kept(saved.STEPS):  # a failed `save` may have reverted
                        return
        if turn.error or run != self.runs:  # else it is being committed, and needs no more steps
            raise turn.error or TurnCancelledError()

    def goes_on(self, error: ApiError) -> bool:
        turn, attempt = self.turn, self._attempt
        self.runs += 1
        if not (turn.is_saved and attempt):
            return False
        if error.code in NOT_ITS_FAULT:
            turn.error = HandedOverError()
            return True
        wait = max(self._backoff * random.uniform(0.75, 1.25), error.retry_after)
        has_time = now() + wait * 1e6 < attempt.resumable_until
        if turn.error or not (self.unanswered and is_outage(error) and has_time):
            return False
        logger.warning("request_id=%s waits %.0f s for the model provider", turn.request_id, wait)
        self.wait, self._backoff = wait, min(2 * self._backoff, LONGEST_WAIT)
        turn.unseal()
        return True

    async def quiet(self) -> None:
        """From here the session has one writer."""
        self.is_open, self.turn.on_follow = False, lambda: None
        if self._task:
            self._task.cancel()
        async with self._writing:
            pass

    async def close(self, error: ApiError | None) -> None:
        if self.wait:
            return
        await self.quiet()
        with suppress(ApiError):  # without the tag, it is taken over later
            if self.turn.left_in_order:
                self._session.revert()
                self._session.head.tag(saved.HANDED_OVER)
                await self._session.annotate(release=True)
            elif error and not self.turn.handed_over:
                await super().close(error)
                await signals.take(self._sessions, self.turn.key, CANCEL)

    def _hurry(self) -> None:
        """A reader here need not wait for the next look at the signals."""
        if self._task and not self._joined:
            self._joined = True
            self._task.cancel()
            self._task = asyncio.create_task(self._serve())

    async def _write_batch(self) -> None:
        async with self._writing:
            await super()._write_batch()
        self.turn.show(self._written)
