"""Takes what has been deleted out of SQLite's files.

`secure_delete` zeroes a row where it is, and `padding` keeps its text from being anywhere else.
That leaves the copies in the log.
"""

import asyncio
import logging
import shutil
import sqlite3
import time
from contextlib import suppress
from pathlib import Path
from sqlite3 import Connection

from ...core.errors import StoreUnavailableError
from ...core.settings import MIB
from . import padding
from .room import LOW, Room
from .worker import WAIT_SECONDS, Worker

logger = logging.getLogger(__name__)
QUICKLY_REWRITTEN = 32 * MIB  # other writers wait meanwhile
CLEAN = 2
BRIEF_WAIT_MS = 100
RETRY_SECONDS = 5
LOG_IN_USE = (
    "It is deleted, but its text stays in SQLite's log until another program, such as a backup, "
    "has stopped reading the database."
)


class Scrubber:
    def __init__(self, path: Path, writer: Worker, room: Room) -> None:
        self._path, self._writer, self._room = path, writer, room
        self._retrying: asyncio.Task[None] | None = None

    async def scrub(self) -> None:
        deadline = time.monotonic() + WAIT_SECONDS
        while not await self._empty_log():
            if time.monotonic() > deadline:
                self.close()
                self._retrying = asyncio.create_task(self._retry())
                raise StoreUnavailableError(LOG_IN_USE)
            await asyncio.sleep(0.05)

    def close(self) -> None:
        if self._retrying:
            self._retrying.cancel()

    async def rewrite_if_quick(self) -> None:
        def rewrite(db: Connection) -> None:
            if _size(db) <= QUICKLY_REWRITTEN and _has_room(self._path, _size(db)):
                db.execute("PRAGMA temp_store = MEMORY")
                db.execute("VACUUM")

        await self._writer.run(rewrite)

    async def _empty_log(self) -> bool:
        return await self._writer.run(lambda db: self._room.erase(db, lambda: empty_log(db)))

    async def _retry(self) -> None:
        while True:
            await asyncio.sleep(RETRY_SECONDS)
            with suppress(StoreUnavailableError):
                if await self._empty_log():
                    return


def rewrite_once(db: Connection, path: Path) -> None:
    """For a file that may have been written without `secure_delete` or padding."""
    if db.execute("PRAGMA user_version").fetchone()[0] >= CLEAN:
        return
    try:
        sql = """SELECT ((SELECT count(*) FROM agent_sessions) + (SELECT count(*) FROM agent_parts))
            * page_size FROM pragma_page_size"""
        if not _has_room(path, _size(db) + db.execute(sql).fetchall()[0][0]):
            raise sqlite3.OperationalError("the disk has too little room")
        padding.define(db)
        for table, column in (("agent_sessions", "head"), ("agent_parts", "data")):
            sql = f"""UPDATE {table} SET {column} = padded(CAST({column} AS BLOB))
                WHERE substr({column}, 1, ?) != ?"""
            db.execute(sql, (len(padding.START), padding.START))
        db.execute("VACUUM")
        db.execute(f"PRAGMA user_version = {CLEAN}")
    except sqlite3.OperationalError as error:
        logger.warning("%s may hold deleted text until a later start rewrites it: %s", path, error)


def empty_log(db: Connection) -> bool:
    """False while another connection uses it. Writers wait too, so this does not wait long."""
    (usual,) = db.execute("PRAGMA busy_timeout").fetchone()
    db.execute(f"PRAGMA busy_timeout = {BRIEF_WAIT_MS}")
    try:
        return not db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()[0][0]
    finally:
        db.execute(f"PRAGMA busy_timeout = {usual}")


def _size(db: Connection) -> int:
    sql = """SELECT (page_count - freelist_count) * page_size
        FROM pragma_page_count, pragma_freelist_count, pragma_page_size"""
    return int(db.execute(sql).fetchall()[0][0])


def _has_room(path: Path, size: int) -> bool:
    disk = shutil.disk_usage(path.parent)
    return not disk.total or disk.free > 2 * size + min(LOW, disk.total // 8)
