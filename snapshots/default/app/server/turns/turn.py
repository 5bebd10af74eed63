"""The handle on a turn: follow it, wait for its result, or stop it."""

import asyncio
import secrets
import threading
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from ..core.context import Caller
from ..core.errors import ApiError, SessionFullError
from ..core.events import Event, Text, ToolResult
from ..sessions.formats import Attempt, Record
from ..sessions.views import now
from ..stores.contract import Key
from .feed import Feed
from .progress import Throttle


class HandedOverError(ApiError):
    def __init__(self) -> None:
        message = "The turn goes on in another process, or after a restart. Join it again."
        super().__init__("shutting_down", message)


class Turn:
    def __init__(
        self, caller: Caller, session_id: str, request_id: str, max_bytes: int, background: bool
    ) -> None:
        self.caller, self.key = caller, Key(caller.user, session_id)
        self.request_id, self.background = request_id, background
        self.agent = ""
        """Its name, once the session is held."""
        self.feed = Feed()
        self.record = Record(attempt=secrets.token_hex(6))
        self.attempt: Attempt | None = None
        self.shared: dict[str, Any] = {}
        """The state that clients see, once the turn has succeeded."""
        self.error: ApiError | None = None
        self.created_at = time.monotonic()
        self.held_at: float | None = None
        self.began = self.replayed = self.sealed = self.found_deleted = False
        self._task: asyncio.Task[Any] | None = None
        self._loop, self._thread = asyncio.get_running_loop(), threading.get_ident()
        self._room = max_bytes
        self._ended = asyncio.Event()
        self.progress = Throttle(partial(self.on_loop, self.publish), self._loop)

    @property
    def done(self) -> bool:
        return self._ended.is_set()

    @property
    def handed_over(self) -> bool:
        """It is over in this process only, so there is no ending to report."""
        return isinstance(self.error, HandedOverError)

    @property
    def outcome(self) -> str:
        if self.handed_over:
            return "handed_over"
        if self.error:
            return self.error.code
        return "replayed" if self.replayed else "paused" if self.record.paused else "completed"

    async def follow(self, position: int = 0) -> AsyncIterator[list[tuple[int, Event]]]:
        async for events in self.feed.follow(position):
            yield list(enumerate(events, position))
            position += len(events)

    async def accepted(self) -> None:
        """Raise if the turn is refused. Gives up waiting when a stream should show life."""
        if not (self.began or self.done):
            await self.feed.changed()
        if self.error and not self.began:
            raise self.error

    async def result(self) -> Record:
        """The committed record."""
        await self._ended.wait()
        if self.error:
            raise self.error
        return self.record

    def stop(self, error: ApiError) -> bool:
        """Fail the turn now. False if it is too late: the commit has begun, or it has ended."""
        if self.sealed:
            return False
        self.sealed, self.error = True, error
        if self._task and self._task is not asyncio.current_task():
            self._task.cancel()
        return True

    def stop_soon(self, error: ApiError) -> None:
        """From any thread."""
        self._loop.call_soon_threadsafe(self.stop, error)

    # The rest is for the task that runs the turn, in the order of its life.

    def allow_stop(self) -> None:
        """From now on `stop` interrupts the calling task. Raises if it was called already."""
        if self.error:
            raise self.error
        self._task = asyncio.current_task()

    def note_held(self) -> None:
        self.held_at = time.monotonic()

    @contextmanager
    def uninterrupted(self) -> Iterator[None]:
        """Put off a `stop` until a write has ended, so that it is known whether it landed."""
        self._task = None
        yield
        self.allow_stop()

    def replay(self, record: Record) -> None:
        # Its events go out whole, so positions in them are not those of the first reply.
        self.record = record.model_copy(update={"attempt": self.record.attempt})
        self.began = self.replayed = self.sealed = True
        self.feed.add(*record.events)

    def open_record(self, **fields: Any) -> Record:
        """In place, since its readers may have it already."""
        vars(self.record).update(fields)
        return self.record

    def open_attempt(self, key: tuple[str, str] | None) -> Attempt:
        record, key = self.record, key if self.background else None
        self.attempt = Attempt(id=record.attempt, turn=record.turn, started_at=now(), key=key)
        return self.attempt

    def begin(self) -> None:
        self.began = True
        self.feed.add()

    def publish(self, event: Event) -> None:
        if isinstance(event, ToolResult):
            self.progress.flush()
        if not self.sealed:
            self.feed.add(event)
            self._room -= len(event.text if isinstance(event, Text) else repr(event))
            if self._room < 0:
                self.stop(SessionFullError())

    def on_loop(self, act: Callable[[Any], object], value: object) -> None:
        """From any thread."""
        if threading.get_ident() == self._thread:
            act(value)
        elif not self.sealed:
            self._loop.call_soon_threadsafe(act, value)

    def seal(self) -> None:
        """Take no more events, and no stop."""
        self.sealed = True

    def end(self, error: ApiError | None) -> None:
        self.sealed, self.error, self._task = True, self.error or error, None
        self._ended.set()
        self.feed.close()
