"""Connections to a store's server. A call waits its turn for as long as the server answers others."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from ..core.errors import StoreUnavailableError

logger = logging.getLogger(__name__)
C = TypeVar("C")
T = TypeVar("T")
WAIT_SECONDS = 4
TICK_SECONDS = 0.1
IDLE_SECONDS = 200  # less than firewalls and hosts allow a silent connection


@dataclass
class Pool(Generic[C]):
    name: str
    size: int
    connect: Callable[[], Awaitable[C]]
    disconnect: Callable[[C], Awaitable[None]]
    """Must not wait for the server."""
    failures: tuple[type[Exception], ...]
    connect_seconds: float = WAIT_SECONDS

    def __post_init__(self) -> None:
        self._ordinary, self._urgent = asyncio.Semaphore(self.size - 1), asyncio.Semaphore()
        self._idle: list[tuple[C, float]] = []
        self._in_use = self._answers = 0
        self._down = self._urgent_waits = False

    async def run(
        self, work: Callable[[C], Awaitable[T]], *, tries: int = 2, urgent: bool = False
    ) -> T:
        """An idle connection can die unnoticed, so one failure does not mean an outage."""
        line = self._urgent if urgent else self._ordinary
        waited, cause = line.locked(), None
        async with line:
            # Or each call in the line would take its own full time to learn of an outage.
            for _ in range(0 if waited and self._down else tries):
                try:
                    return await self._try(work, urgent)
                except self.failures as error:
                    logger.warning("%s failed: %s", self.name, type(cause := error).__name__)
                    await self.clear()  # the idle ones probably died with it
        raise StoreUnavailableError from cause

    async def clear(self) -> None:
        while self._idle:
            await self.disconnect(self._idle.pop()[0])

    async def _try(self, work: Callable[[C], Awaitable[T]], urgent: bool) -> T:
        answers = self._answers
        try:
            connection, new = await self._take(urgent)
        finally:
            self._urgent_waits &= not urgent
        self._in_use += 1
        try:
            result = await _within(WAIT_SECONDS, work(connection))
        except BaseException as error:
            self._down |= new and isinstance(error, TimeoutError) and answers == self._answers
            await self.disconnect(connection)
            raise
        finally:
            self._in_use -= 1
        self._idle.append((connection, time.monotonic()))
        self._answers, self._down = self._answers + 1, False
        return result

    async def _take(self, urgent: bool) -> tuple[C, bool]:
        """A connection, and whether it is new."""
        while self._idle and self._idle[0][1] < time.monotonic() - IDLE_SECONDS:
            await self.disconnect(self._idle.pop(0)[0])
        while not self._idle or (self._urgent_waits and not urgent):
            self._urgent_waits |= urgent
            try:
                return await _within(self.connect_seconds, self.connect()), True
            except self.failures:
                if not (self._in_use or self._idle):
                    self._down = True
                    raise
            await asyncio.sleep(TICK_SECONDS)  # it may only have all the clients that it allows
        return self._idle.pop()[0], False


async def _within(seconds: float, work: Awaitable[T]) -> T:
    """Counts ticks, so that time in which this process was too busy to listen does not count."""
    loop = asyncio.get_running_loop()
    timer: asyncio.TimerHandle

    def tick(left: float) -> None:
        nonlocal timer
        if left > 0:
            timer = loop.call_later(TICK_SECONDS, tick, left - TICK_SECONDS)
        else:
            limit.reschedule(0)

    async with asyncio.timeout(None) as limit:
        timer = loop.call_later(TICK_SECONDS, tick, seconds - TICK_SECONDS)
        try:
            return await work
        finally:
            timer.cancel()
