"""A turn in progress: what has happened so far, and how it ended."""

import asyncio
import secrets
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from app.server.adapters.reply import Reply
from app.server.adapters.tool_calls import ToolCalls
from app.server.context import Caller
from app.server.errors import ApiError, SessionFullError
from app.server.events import Answers, Event, Text, ToolResult
from app.server.memory import Memory
from app.server.providers.calls import ModelCalls
from app.server.sessions.formats import WITHHELD, Attempt, Record, describe_call
from app.server.settings import Settings
from app.server.stores.contract import Key
from app.server.turns.feed import Feed
from app.server.turns.progress import Throttle


class Turn:
    def __init__(
        self, caller: Caller, session_id: str, request_id: str, limits: Settings, background: bool
    ) -> None:
        self.caller = caller
        self.key = Key(caller.user, session_id)
        self.request_id = request_id
        self.feed = Feed()
        self.reply = Reply(self._publish)
        self.model_calls = ModelCalls(limits, self.key, self.stop_soon, self._think, background)
        self.record = Record(usage=self.model_calls.usage, attempt=secrets.token_hex(6))
        self.background = background
        self.watched = False
        """Whether anyone but its caller has joined it or waited for it."""
        self.attempt: Attempt | None = None
        self.title = ""
        self.rename: Callable[[str], Awaitable[None]] | None = None
        """While it holds its session, the way to change the title."""
        self.tool_calls = ToolCalls(Answers(), ())
        self.shared: dict[str, Any] = {}
        self.memory: Memory | ApiError | None = None
        """The user's, or why there is none."""
        self.error: ApiError | None = None
        self.created_at = time.monotonic()
        self.held_at: float | None = None
        self.began = self.replayed = self.sealed = False
        self._task: asyncio.Task[Any] | None = None
        self._limits = limits
        self._loop = asyncio.get_running_loop()
        self._thread = threading.get_ident()
        self._progress = Throttle(partial(self._on_loop, self._publish), self._loop)
        self._size = 0
        self._ended = asyncio.Event()

    @property
    def done(self) -> bool:
        return self._ended.is_set()

    @property
    def outcome(self) -> str:
        if self.error:
            return self.error.code
        return "replayed" if self.replayed else "paused" if self.record.paused else "completed"

    def begin(self, tool_calls: ToolCalls, withheld: list[dict[str, Any]]) -> None:
        """Every check has passed, and `record` has its number and the calls being resumed."""
        self.reply = Reply(self._publish, self.record.resumed, withheld=withheld)
        self.began, self.tool_calls = True, tool_calls
        self.feed.add()

    def progress(self, message: str, call_id: str = "") -> None:
        self._progress.report(call_id or self.tool_calls.current(), message)

    def replay(self, record: Record) -> None:
        # Its events go out whole, so positions in them are not those of the first reply.
        self.record = record.model_copy(update={"attempt": self.record.attempt})
        self.began = self.replayed = self.sealed = True
        self.feed.add(*record.events)

    def stop(self, error: ApiError) -> bool:
        """Fail the turn now. False if it is too late: the commit has begun, or it has ended."""
        if self.sealed:
            return False
        self.seal()
        self.error = self.model_calls.refusal = error
        if self._task and self._task is not asyncio.current_task():
            self._task.cancel()
        return True

    def stop_soon(self, error: ApiError) -> None:
        """From any thread."""
        self._loop.call_soon_threadsafe(self.stop, error)

    def allow_stop(self) -> None:
        """From now on `stop` interrupts the calling task. Raises if it was called already."""
        if self.error:
            raise self.error
        self._task = asyncio.current_task()

    @contextmanager
    def uninterrupted(self) -> Iterator[None]:
        """Put off a `stop` until a write has ended, so that it is known whether it landed."""
        self._task = None
        yield
        self.allow_stop()

    def seal(self) -> None:
        """Take no more events, and move those so far into the record."""
        if not self.sealed:
            self.sealed, self.record.events = True, self.reply.recorded()

    def end(self, error: ApiError | None) -> None:
        self.seal()
        self.error = self.error or error
        if self.error and self.began:
            self.error.tool_calls = self.started_calls()
        self._task = None
        self._ended.set()
        self.feed.close()

    def started_calls(self) -> list[dict[str, Any]]:
        waiting = (*self.record.approvals.values(), *self.record.client_calls)
        ran = self.tool_calls.started - {call.id for call in waiting}
        calls = [(call, result) for call, result in self.record.calls() if call.id in ran]
        if self.reply.unjudged:  # which tools ran is all that no filter could object to
            return [describe_call(c, arguments={}, result=r and WITHHELD) for c, r in calls]
        return [describe_call(call, result=result) for call, result in calls]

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

    def _publish(self, event: Event) -> None:
        if isinstance(event, ToolResult):
            self._progress.flush()
        if not self.sealed:
            self.feed.add(event)
            self._size += len(event.text if isinstance(event, Text) else repr(event))
            if self._size > self._limits.max_session_bytes:
                self.stop(SessionFullError())

    def _think(self, text: str) -> None:
        if self._limits.show_reasoning:
            self._on_loop(self.reply.think, text)

    def _on_loop(self, act: Callable[[Any], None], value: object) -> None:
        if threading.get_ident() == self._thread:
            act(value)
        elif not self.sealed:
            self._loop.call_soon_threadsafe(act, value)
