"""A turn in progress: what was asked, what has happened so far, and how it ended."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

from app.server.adapters.contract import ExternalTool
from app.server.context import Caller
from app.server.errors import ApiError, SessionFullError
from app.server.events import Event, Text, TextMessage, ToolCall
from app.server.sessions.formats import Record, describe_call
from app.server.sessions.views import Session
from app.server.settings import Settings
from app.server.stores.contract import Key

KEEPALIVE_SECONDS = 15
MAX_DEPTH = 64


@dataclass(frozen=True)
class TurnInput:
    """A `prompt`, or else answers to a paused turn: `approvals` and `client_results`."""

    prompt: str | None = None
    approvals: dict[str, bool] = field(default_factory=dict)
    client_results: dict[str, str] = field(default_factory=dict)
    context: dict[str, Any] = field(default_factory=dict)
    instructions: str | None = None
    client_tools: Sequence[ExternalTool] = ()
    expect_turn: int | None = None
    idempotency: tuple[str, str] | None = None
    """Digests of the client's key and of its request."""
    parent: int | None = None
    """The turn to go on from, if not the tip. What followed it is dropped, unless `branch`."""
    branch: bool = False
    moves_tip: bool = True
    seed: Sequence[TextMessage] = ()
    """History to begin from, when going on from turn 0."""
    save: bool = True
    notes: dict[str, Any] = field(default_factory=dict)
    """A protocol's own facts, saved in the turn's record."""


Plan = Callable[[Session], Awaitable[TurnInput]]
"""Decides the input once the session is held, for protocols whose requests depend on it."""


class Turn:
    def __init__(self, caller: Caller, session_id: str, request_id: str, limits: Settings) -> None:
        self.caller = caller
        self.key = Key(caller.user, session_id)
        self.request_id = request_id
        self.record = Record()
        self.shared: dict[str, Any] = {}
        self.error: ApiError | None = None
        self.created_at = time.monotonic()
        self.held_at: float | None = None
        self.began = self.replayed = self.sealed = self.done = False
        self._task: asyncio.Task[Any] | None = None
        self._limits = limits
        self._loop = asyncio.get_running_loop()
        self._events: list[Event] = []
        self._unanswered: set[str] = set()
        self._not_run: set[str] = set()
        self._size = self._model_calls = 0
        self._reader: asyncio.Future[bool] | None = None
        self._ended = asyncio.Event()

    @property
    def outcome(self) -> str:
        if self.error:
            return self.error.code
        return "replayed" if self.replayed else "paused" if self.record.paused else "completed"

    def begin(self, denied: Sequence[str] = ()) -> None:
        """Every check has passed, and `record` has its number and the calls being resumed."""
        self.began = True
        self._unanswered = {call.id for call in self.record.resumed}
        self._not_run = set(denied)
        self._notify()

    def emit(self, event: Event) -> None:
        if self.sealed:
            return
        if isinstance(event, Text):
            if not event.text:
                return
            event = Text(_encodable(event.text))
        elif isinstance(event, ToolCall):
            if event.id in self._unanswered:
                return
            self._unanswered.add(event.id)
            event = ToolCall(event.id, event.tool, _encodable(event.arguments))
        elif event.id in self._unanswered:
            self._unanswered.remove(event.id)
            event = type(event)(event.id, _encodable(event.result))
        else:
            return
        self._events.append(event)
        self._notify()
        self._size += len(event.text if isinstance(event, Text) else repr(event))
        if self._size > self._limits.max_session_bytes:
            self.stop(SessionFullError())

    def count_model_call(self) -> None:
        self._model_calls += 1
        if self._model_calls > (limit := self._limits.max_model_calls):
            message = f"The turn needed more than {limit} model calls (AGENT_MAX_MODEL_CALLS)."
            error = ApiError("model_call_limit", message)
            self._loop.call_soon_threadsafe(self.stop, error)  # the framework may swallow it
            raise error
        if self.error:  # also halts a framework that went on after being cancelled
            raise ApiError(self.error.code, self.error.message)

    def add_usage(self, input_tokens: int, output_tokens: int) -> None:
        self.record.usage.input_tokens += input_tokens
        self.record.usage.output_tokens += output_tokens

    def stop(self, error: ApiError) -> bool:
        """Fail the turn now. False if it is too late: the commit has begun, or it has ended."""
        if self.sealed:
            return False
        self.seal()
        self.error = error
        if self._task and self._task is not asyncio.current_task():
            self._task.cancel()
        return True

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
        if self.sealed:
            return
        self.sealed = True
        for is_text, group in groupby(self._events, lambda event: isinstance(event, Text)):
            events = list(group)
            text = "".join(event.text for event in events if isinstance(event, Text))
            self.record.events += [Text(text)] if is_text else events

    def replay(self, record: Record) -> None:
        self.record, self._events = record, record.events
        self.replayed = self.sealed = True
        self.begin()

    def end(self, error: ApiError | None) -> None:
        self.seal()
        self.error = self.error or error
        if self.error and self.began:
            waiting = (*self.record.approvals.values(), *self.record.client_calls)
            not_run = self._not_run | {call.id for call in waiting}
            self.error.tool_calls = [
                describe_call(call, result=result)
                for call, result in self.record.calls()
                if call.id not in not_run
            ]
        self.done, self._task = True, None
        self._ended.set()
        self._notify()

    async def accepted(self) -> None:
        """Raise if the turn is refused. Gives up waiting when a stream should show life."""
        if not (self.began or self.done):
            await self._wait_for_change()
        if self.error and not self.began:
            raise self.error

    async def result(self) -> Record:
        """The committed record."""
        await self._ended.wait()
        if self.error:
            raise self.error
        return self.record

    async def follow(self) -> AsyncIterator[list[Event]]:
        """Events in batches, until the turn ends. An empty batch asks for a keep-alive.

        A reader holds only a position in the turn's own list, so a slow one buffers nothing.
        """
        position = 0
        while position < len(self._events) or not self.done:
            if batch := self._events[position : position + 256]:
                position += len(batch)
                yield batch
            elif not await self._wait_for_change():
                yield []

    def _notify(self, changed: bool = True) -> None:
        if self._reader and not self._reader.done():
            self._reader.set_result(changed)

    async def _wait_for_change(self) -> bool:
        """For the turn's one reader. This runs for each delta, so it is a bare future."""
        self._reader = self._loop.create_future()
        timer = self._loop.call_later(KEEPALIVE_SECONDS, self._notify, False)
        try:
            return await self._reader
        finally:
            timer.cancel()


def _encodable(value: Any, depth: int = 0) -> Any:
    """Models can write lone surrogates, NaN and endless nesting, which would not load again."""
    if isinstance(value, str):
        return value if value.isascii() else value.encode(errors="replace").decode()
    if depth > MAX_DEPTH or (isinstance(value, float) and not math.isfinite(value)):
        return None
    if isinstance(value, dict):
        return {_encodable(name): _encodable(item, depth + 1) for name, item in value.items()}
    return [_encodable(item, depth + 1) for item in value] if isinstance(value, list) else value
