"""A connection with a thread of its own, so that the event loop never waits for a lock."""

import asyncio
import logging
import sqlite3
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from pathlib import Path
from sqlite3 import Connection
from typing import Any, NamedTuple, TypeVar

from ...core.errors import StoreUnavailableError
from . import traces

logger = logging.getLogger(__name__)
T = TypeVar("T")
WAIT_SECONDS = 4
LOG_BYTES = 4_096_000  # as with SQLite's usual pages
HANDED_OVER = 32  # so answers come a few at a time, and hold up no urgent one in the event loop


class Call(NamedTuple):
    work: Callable[[Connection], Any]
    answer: asyncio.Future[Any]
    deadline: float
    share: Any
    """What a `Writer` needs to do it together with others."""


class Outcome(NamedTuple):
    result: Any = None
    error: Exception | None = None


class Worker:
    def __init__(self, path: Path) -> None:
        self._thread = ThreadPoolExecutor(1, "sqlite")
        self._line = asyncio.Semaphore(HANDED_OVER)
        self._calls: deque[Call] = deque()
        self._locked = False
        self._db = sqlite3.connect(
            path, WAIT_SECONDS, isolation_level=None, check_same_thread=False
        )
        self._db.execute("PRAGMA foreign_keys = ON")
        self._db.execute("PRAGMA synchronous = NORMAL")
        (page,) = self._db.execute("PRAGMA page_size").fetchone()
        self._db.execute(f"PRAGMA wal_autocheckpoint = {LOG_BYTES // page}")
        traces.prevent(self._db)

    async def run(
        self, work: Callable[[Connection], T], *, urgent: bool = False, share: Any = None
    ) -> T:
        """Waits its turn for as long as the calls ahead of it get through."""
        answer: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        call = Call(work, answer, time.monotonic() + WAIT_SECONDS, share)
        try:
            async with nullcontext() if urgent else self._line:
                (self._calls.appendleft if urgent else self._calls.append)(call)
                self._thread.submit(self._serve)
                return await answer
        except (sqlite3.Error, OSError) as error:
            logger.warning("SQLite failed: %s", error)
            raise StoreUnavailableError from error

    async def rows(self, sql: str, *values: object) -> list[Any]:
        return await self.run(lambda db: db.execute(sql, values).fetchall())

    async def close(self) -> None:
        await asyncio.wrap_future(self._thread.submit(self._db.close))
        self._thread.shutdown()

    def _serve(self) -> None:
        while calls := self._take():
            outcomes = self._answer(calls)
            with suppress(RuntimeError):  # the loop has ended
                calls[0].answer.get_loop().call_soon_threadsafe(_deliver, calls, outcomes)

    def _take(self) -> list[Call]:
        while self._calls:
            if not (call := self._calls.popleft()).answer.cancelled():
                return [call]
        return []

    def _answer(self, calls: list[Call]) -> list[Outcome]:
        return [self._attempt(call.work, call.deadline) for call in calls]

    def _attempt(self, work: Callable[[Connection], Any], deadline: float) -> Outcome:
        if self._locked and time.monotonic() > deadline:  # or each would wait its own full time
            return Outcome(error=sqlite3.OperationalError("the database is locked"))
        self._locked = False
        try:
            return Outcome(work(self._db))
        except Exception as error:
            self._locked = "SQLITE_BUSY" in getattr(error, "sqlite_errorname", "")
            return Outcome(error=error)


def _deliver(calls: list[Call], outcomes: list[Outcome]) -> None:
    for call, (result, error) in zip(calls, outcomes, strict=True):
        if call.answer.cancelled():
            continue
        if error:
            call.answer.set_exception(error)
        else:
            call.answer.set_result(result)
