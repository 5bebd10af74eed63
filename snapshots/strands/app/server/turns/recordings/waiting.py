"""Lets one coroutine serve async callers and blocking ones, on whichever thread they are."""

import asyncio
import threading
import time
from collections.abc import Callable, Coroutine
from concurrent import futures
from contextvars import ContextVar
from typing import Any, TypeVar

from ...core.context import on_tool_thread

T = TypeVar("T")
SETTLING_SECONDS, SETTLING_ROUNDS = 0.02, 100
ANSWER_SECONDS = 1
_BLOCKS: ContextVar[bool] = ContextVar("blocks", default=False)


def blocking(work: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine that awaits nothing but this module's functions."""
    token = _BLOCKS.set(True)
    try:
        work.send(None)
    except StopIteration as end:
        return end.value  # type: ignore[no-any-return]
    finally:
        _BLOCKS.reset(token)
    raise RuntimeError("a blocking step awaited something")


def as_async(function: Callable[..., T]) -> Callable[..., Coroutine[Any, Any, T]]:
    """For use under `blocking`. The function may start an event loop of its own."""

    async def call(*arguments: Any, **options: Any) -> T:
        token = _BLOCKS.set(False)
        try:
            return function(*arguments, **options)
        finally:
            _BLOCKS.reset(token)

    return call


class Home:
    """The event loop of the turn."""

    def __init__(self) -> None:
        self.loop, self._thread = asyncio.get_running_loop(), threading.get_ident()
        self._unanswered: threading.Event | None = None

    @property
    def goes_on(self) -> bool:
        """Whether it would while this code waits. Async code may have called without `await`."""
        if threading.get_ident() == self._thread:
            return not _BLOCKS.get()
        if on_tool_thread():
            return True
        # A framework's own thread does not say who waits for it, so the loop is asked.
        if self._unanswered and not self._unanswered.is_set():
            return False
        self.loop.call_soon_threadsafe((answer := threading.Event()).set)
        if not answer.wait(ANSWER_SECONDS):
            self._unanswered = answer
        return answer.is_set()


async def wait(future: futures.Future[Any], seconds: float | None = None) -> bool:
    """Whether it is done in time. It is never cancelled."""
    if _BLOCKS.get():
        futures.wait([future], seconds)
    elif not future.done():
        await asyncio.wait([asyncio.wrap_future(future)], timeout=seconds)
    return future.done()


async def settle(fully: bool) -> None:
    """Let the framework catch up, as it did while the step was being saved. `fully` is for when
    it must take in one step's outcome before it gets the next."""
    if _BLOCKS.get():
        return time.sleep(SETTLING_SECONDS * fully)
    await asyncio.sleep(SETTLING_SECONDS * fully)
    for _ in range(SETTLING_ROUNDS if fully else 10):  # on a busy machine, time may go to others
        await asyncio.sleep(0)
