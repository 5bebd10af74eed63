"""Tells the store of a running turn, so that any process can see it, join it or learn its fate.

That costs one write. Events are written only once a reader in another process has asked.
"""

import asyncio
from contextlib import suppress
from functools import partial
from typing import Annotated

from pydantic import BaseModel, Field

from ..core.errors import ApiError
from ..core.events import Event
from ..sessions import signals, transcript
from ..sessions.formats import Attempt, Failure, encode
from ..sessions.leases import RENEW_SECONDS, Sessions
from ..sessions.views import HeldSession, now
from .turn import Turn
from .values import TurnRequest

BATCH_SECONDS = 0.1
SHORT_RESULT = 1000
FAILED_KEYS = 8


class Batch(BaseModel):
    events: list[Annotated[Event, Field(discriminator="type")]]


class Journal:
    def __init__(self, sessions: Sessions, session: HeldSession, turn: Turn) -> None:
        self.turn = turn
        self.title = ""
        self.is_open = True
        self._sessions = sessions
        self._session = session
        self._attempt: Attempt | None = None
        self._task: asyncio.Task[None] | None = None
        self._written = 0
        self._joined = False
        # Whether anyone but its caller has seen the session.
        self._watched = bool(session.head.updated_at)

    def join(self) -> Turn:
        self._watched = True
        return self.turn

    async def open(self, request: TurnRequest) -> None:
        """The turn has passed its checks."""
        if not request.save:
            return
        turn, session, head = self.turn, self._session, self._session.head
        record, shared, failure = turn.record, self._sessions.store.shared, head.last_error
        self._attempt = attempt = turn.open_attempt(request.idempotency)
        self.title = head.title_or(transcript.title(record))
        # `agent sessions` can stop only a turn whose session it finds.
        is_unlisted = self._sessions.store.durable and not head.updated_at
        if shared or turn.background or failure or is_unlisted:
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
        if shared:
            self._task = asyncio.create_task(self._serve())

    def close(self, error: ApiError | None) -> None:
        self.is_open = False
        if self._task:
            self._task.cancel()
        if error and self._attempt:
            calls = [_shortened(call) for call in error.tool_calls]
            notes = self.turn.record.notes
            failure = Failure.of(self._attempt, error, now(), tool_calls=calls, notes=notes)
            self._session.parting = partial(self._fail, failure)

    async def _fail(self, failure: Failure, session: HeldSession) -> None:
        turn, sessions = self.turn, self._sessions
        stored = await sessions.find(turn.key)
        if not stored and (sessions.store.durable or self._session.head.turn):
            await sessions.forget(turn.key)  # it may have written pointers since the delete
        if not stored or stored.head.incarnation != self._session.head.incarnation:
            return  # deleted, or never written
        head, attempt = stored.head, failure.attempt
        latest = head.running or (head.last_error and head.last_error.attempt)
        if head.turn >= attempt.turn or (latest and latest.id != attempt.id):
            return  # the commit landed after all, or another turn has begun
        if sessions.store.shared and await signals.take(sessions, turn.key):
            self._watched = True
        if head.turn or turn.background or self._watched:
            title = head.title_or("" if failure.code == "guardrail_tripped" else head.title)
            await session.annotate(release=True, running=None, last_error=failure, title=title)
        else:  # its only caller has been told, so a first turn that failed leaves no trace
            await sessions.discard(turn.key)

    async def rename(self, title: str) -> None:
        self.title = title
        await asyncio.shield(self._session.annotate(title=title, renamed=True))

    async def _serve(self) -> None:
        """Until cancelled. A write that has begun goes on to its end."""
        while True:
            for _ in range(round(RENEW_SECONDS / BATCH_SECONDS) if self._joined else 1):
                # Slower in a long turn, which bounds the number of parts.
                slowdown = 1 + (self._attempt.batches if self._attempt else 0) / 1000
                await asyncio.sleep(BATCH_SECONDS * slowdown if self._joined else RENEW_SECONDS)
                with suppress(ApiError):
                    await asyncio.shield(self._write_batch())
            with suppress(ApiError):
                await asyncio.shield(self._read_signals())

    async def _read_signals(self) -> None:
        notes = await signals.take(self._sessions, self.turn.key)
        self._watched |= bool(notes)
        self._joined |= notes.get("join") == self.turn.record.attempt
        if title := notes.get("title"):
            await self.rename(title)
        await self._write_batch()

    async def _write_batch(self) -> None:
        events = self.turn.feed.events[self._written :] if self._joined else []
        if events and self._attempt and not self.turn.sealed:
            attempt = self._attempt.model_copy(update={"batches": self._attempt.batches + 1})
            put = {attempt.part_names[-1]: encode(Batch(events=events))}
            await self._session.annotate(put, flush=False, running=attempt)
            self._attempt, self._written = attempt, self._written + len(events)


def _shortened(call: dict[str, object]) -> dict[str, object]:
    """The head is read with every list of sessions."""
    result, arguments = call["result"], call["arguments"]
    return call | {
        "result": result[:SHORT_RESULT] if isinstance(result, str) else None,
        "arguments": arguments if len(str(arguments)) <= SHORT_RESULT else {},
    }
