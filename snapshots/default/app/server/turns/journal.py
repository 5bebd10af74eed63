"""Notes a running turn and its failure in the session, where anyone but its caller may look."""

import asyncio
import copy
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from ..core.errors import ApiError
from ..sessions import transcript
from ..sessions.formats import Attempt, Failure, Head, encode
from ..sessions.repository import Sessions
from ..sessions.views import HeldSession, now
from .turn import Turn
from .values import Feature, Prepared

RETRY_SECONDS = (0, 0.02, 0.05, 0.1)
SHORT_RESULT = 1000
FAILED_KEYS = 8
UNSAVED = "unsaved/"
"""Features' parts whose names begin so are of the turn that runs, or has just failed."""


class Journal:
    def __init__(self, sessions: Sessions, session: HeldSession, turn: Turn) -> None:
        self.turn = turn
        self.title = ""
        self.is_open = True
        self.features: Sequence[Feature] = ()
        """Those that hear of its failure."""
        self._sessions = sessions
        self._session = session
        self._attempt: Attempt | None = None
        # Whether anyone but its caller has seen the session.
        self._watched = bool(session.head.updated_at)

    def join(self) -> Turn:
        self._watched = True
        return self.turn

    async def open(self, prepared: Prepared) -> None:
        """The turn has passed its checks."""
        request = prepared.request
        if not request.save:
            return
        turn, session, head = self.turn, self._session, self._session.head
        record, shared, failure = turn.record, self._sessions.store.shared, head.last_error
        self._attempt = attempt = turn.open_attempt(request.idempotency)
        self.title = head.title_or(transcript.title(record))
        # `agent sessions` can stop only a turn whose session it finds.
        is_unlisted = self._sessions.store.durable and not head.updated_at
        # Were it to fail and leave no trace, the next request might go to the default agent.
        must_stay = head.apart and request.is_named and not head.updated_at
        self._watched |= must_stay
        if shared or turn.background or failure or is_unlisted or must_stay:
            failed = head.failed_keys
            if failure and failure.attempt.key:
                brief = failure.model_copy(update={"tool_calls": [], "notes": {}})
                failed = [*failed[1 - FAILED_KEYS :], brief]
            opening = record.model_copy(update={"seed": []})
            put = {attempt.part_names[0]: encode(opening)}
            await session.annotate(
                put,
                flush=turn.background,  # whose client is told now that it has begun
                running=attempt,
                last_error=None,
                failed_keys=failed,
                title=self.title,
            )

    def goes_on(self, error: ApiError) -> bool:
        """Whether the turn will be run again after this error, so that it has not failed."""
        return False

    async def close(self, error: ApiError | None) -> None:
        self.is_open = False
        if error and self._attempt and not self._session.released:
            calls = [_shortened(call) for call in error.tool_calls]
            notes = self.turn.record.notes
            failure = Failure.of(self._attempt, error, now(), tool_calls=calls, notes=notes)
            with suppress(ApiError):  # a reader will take the turn for interrupted
                await self._fail(failure)

    async def _fail(self, failure: Failure) -> None:
        if self._session.certain:
            with suppress(ApiError):  # as when another process has cancelled the lease
                return await self._note(failure, self._session)
        await self._session.release()
        # A reader may take the lease for a moment, to note that the turn was interrupted.
        for delay in RETRY_SECONDS:
            await asyncio.sleep(delay)
            async with self._sessions.hold_if_free(self.turn.key) as again:
                if again:
                    return await self._note(failure, again)

    async def _note(self, failure: Failure, session: HeldSession) -> None:
        turn, sessions = self.turn, self._sessions
        stored = await sessions.find(turn.key)
        own = self._session.head
        if not stored and (sessions.store.durable or own.turn):
            turn.found_deleted = True
            await sessions.forget(turn.key)  # it may have written pointers since the delete
        is_new = session is self._session and not (stored or turn.found_deleted or own.updated_at)
        if not is_new and not (stored and stored.head.incarnation == own.incarnation):
            return  # deleted
        head, attempt = stored.head if stored else Head(), failure.attempt
        latest = head.running or (head.last_error and head.last_error.attempt)
        if head.turn >= attempt.turn or (latest and latest.id != attempt.id):
            return  # the commit landed after all, or another turn has begun
        agent, apart = own.agent, own.apart
        session.revert()  # features may have tagged it for a commit that failed
        session.head.assign(agent, apart)
        is_wanted, notes = await tell_failure(self.features, session, turn, failure)
        if is_wanted or (stored and (await self._is_watched() or head.turn or turn.background)):
            first = "" if failure.code == "guardrail_tripped" else head.title or self.title
            await session.annotate(
                release=True,
                running=None,
                last_error=failure,
                title=head.title_or(first),
                notes=head.notes | notes,
            )
        elif stored:  # its only caller has been told, so a first turn that failed leaves no trace
            await sessions.discard(turn.key)

    async def _is_watched(self) -> bool:
        return self._watched

    async def rename(self, title: str) -> None:
        self.title = title
        await asyncio.shield(self._session.annotate(title=title, renamed=True))


async def tell_failure(
    features: Sequence[Feature], session: HeldSession, turn: Turn | None, failure: Failure
) -> tuple[bool, dict[str, Any]]:
    """Whether a feature wants the session kept, and the notes that they have changed."""
    before = copy.deepcopy(session.head.notes)
    wanted = [await each.before_failure(session, turn, failure) for each in features]
    notes = session.head.notes.items()
    return any(wanted), {name: note for name, note in notes if before.get(name) != note}


async def note_interrupted(
    sessions: Sessions, features: Sequence[Feature], session: HeldSession, release: bool = False
) -> None:
    """For a session that has just been taken, in case the turn that held it before has died."""
    failure = session.head.last_error
    if failure and failure.code == "interrupted":
        stored = await sessions.find(session.key)
        if stored and stored.head.running:
            await tell_failure(features, session, None, failure)
            notes = session.head.notes
            await session.annotate(release=release, running=None, last_error=failure, notes=notes)


def _shortened(call: dict[str, object]) -> dict[str, object]:
    """The head is read with every list of sessions."""
    result, arguments = call["result"], call["arguments"]
    return call | {
        "result": result[:SHORT_RESULT] if isinstance(result, str) else None,
        "arguments": arguments if len(str(arguments)) <= SHORT_RESULT else {},
    }
