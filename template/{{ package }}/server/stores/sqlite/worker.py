"""A connection with a thread of its own, so that the event loop never waits for a lock."""

import asyncio
import logging
import sqlite3
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path
from sqlite3 import Connection
from typing import Any, TypeVar

from ...core.errors import StoreUnavailableError
from . import traces

logger = logging.getLogger(__name__)
T = TypeVar("T")
WAIT_SECONDS = 4
LOG_BYTES = 4_096_000  # as with SQLite's usual pages
HANDED_OVER = 16  # the most that an urgent call finds ahead of it


class Worker:
    def __init__(self, path: Path) -> None:
        self._thread = ThreadPoolExecutor(1, "sqlite")
        self._line = asyncio.Semaphore(HANDED_OVER)
        self._locked = False
        self._db = sqlite3.connect(
            path, WAIT_SECONDS, isolation_level=None, check_same_thread=False
        )
        self._db.execute("PRAGMA foreign_keys = ON")
        self._db.execute("PRAGMA synchronous = NORMAL")
        (page,) = self._db.execute("PRAGMA page_size").fetchone()
        self._db.execute(f"PRAGMA wal_autocheckpoint = {LOG_BYTES // page}")
        traces.prevent(self._db)

    async def run(self, work: Callable[[Connection], T], *, urgent: bool = False) -> T:
        """Waits its turn for as long as the calls ahead of it get through."""
        deadline = time.monotonic() + WAIT_SECONDS

        def attempt() -> T:
            if self._locked and time.monotonic() > deadline:  # or each would wait its own full time
                raise sqlite3.OperationalError("the database is locked")
            self._locked = False
            try:
                return work(self._db)
            except sqlite3.OperationalError as error:
                self._locked = "SQLITE_BUSY" in getattr(error, "sqlite_errorname", "")
                raise

        try:
            async with nullcontext() if urgent else self._line:
                return await asyncio.get_running_loop().run_in_executor(self._thread, attempt)
        except (sqlite3.Error, OSError) as error:
            logger.warning("SQLite failed: %s", error)
            raise StoreUnavailableError from error

    async def rows(self, sql: str, *values: object) -> list[Any]:
        return await self.run(lambda db: db.execute(sql, values).fetchall())

    async def close(self) -> None:
        await asyncio.wrap_future(self._thread.submit(self._db.close))
        self._thread.shutdown()
