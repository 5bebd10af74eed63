"""Answers a running turn's signals. Its events are written only once a reader has asked."""

import asyncio
from contextlib import suppress
from typing import Annotated

from pydantic import BaseModel, Field

from ...core.errors import ApiError
from ...core.events import Event
from ...sessions.formats import encode
from ...sessions.leases import RENEW_SECONDS
from ...sessions.values import Value
from ..journal import Journal
from ..values import Prepared
from . import signals

BATCH_SECONDS = 0.1


class Batch(BaseModel):
    events: list[Annotated[Event, Field(discriminator="type")]]


class SharedJournal(Journal):
    _task: asyncio.Task[None] | None = None
    _written = 0
    _joined = False

    async def open(self, prepared: Prepared) -> None:
        await super().open(prepared)
        if self._attempt:
            self._task = asyncio.create_task(self._serve())

    async def close(self, error: ApiError | None) -> None:
        if self._task:
            self._task.cancel()
        await super().close(error)

    async def _is_watched(self) -> bool:
        return bool(await self._take_signals()) or self._watched

    async def _take_signals(self) -> Value:
        return await signals.take(self._sessions, self.turn.key, "join", "title")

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
        notes = await self._take_signals()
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
