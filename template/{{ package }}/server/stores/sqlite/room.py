"""Keeps a full disk curable. Even a delete needs room: SQLite first writes it to its log."""

import os
import shutil
import sqlite3
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from sqlite3 import Connection
from typing import TypeVar

from ...core.settings import MIB

T = TypeVar("T")
LOW = 32 * MIB
MARGIN = MIB // 4
RESERVE = 6 * MIB  # more than the log holds between checkpoints
# A quota shows as a failed write.
NO_ROOM = ("SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_SHMSIZE")
FILL = """INSERT INTO agent_sessions (user_id, session_id, head)
    VALUES ('', hex(randomblob(8)), zeroblob(?))"""
UNFILL = "DELETE FROM agent_sessions WHERE user_id = ''"


class Room:
    """Stops the file's growth short of the disk's end, and keeps a reserve in case others fill it."""

    def __init__(self, path: Path) -> None:
        self.refused = 0
        """The size of the last write that did not fit."""
        self._reserve = Path(f"{path}-reserve")
        self._capacity = shutil.disk_usage(path.parent).total
        self._was_low = True
        if self._free() < MARGIN // 2:  # opening the database needs a little
            self._reserve.unlink(missing_ok=True)

    def is_doubtful(self) -> bool:
        return bool(self.refused) or self._free() < LOW

    def require(self, size: int) -> None:
        """Raises unless it fits in the log and then in the file, with plenty to spare."""
        if self._free() < 2 * size + min(LOW, self._capacity // 8):
            raise sqlite3.OperationalError("the disk has too little room")

    def add(self, db: Connection, size: int, write: Callable[[], T]) -> T:
        """Make a write that adds about `size` bytes."""
        if size:
            self._limit(db, size)
        with _UnlessFull():
            return write()
        _restart_log(db)
        self._limit(db, size)
        before, self.refused = self.refused, size or self.refused or 1
        result = write()
        self.refused = before
        return result

    def erase(self, db: Connection, write: Callable[[], T]) -> T:
        with _UnlessFull():
            return write()
        self._reserve.unlink(missing_ok=True)
        self._was_low = True
        _restart_log(db)
        _let_grow(db, True)
        with _UnlessFull():
            return write()
        # Zeroing what is deleted takes as much room in the log, so do that a little at a time.
        db.execute("PRAGMA secure_delete = FAST")
        try:
            result = write()
            _zero_free_pages(db)
            return result
        finally:
            db.execute("PRAGMA secure_delete = ON")

    def _limit(self, db: Connection, size: int) -> None:
        needed = 2 * size + MARGIN  # in the log, and then in the file
        if low := self._free() < LOW + needed:
            _restart_log(db)  # so that the file is owed no room
        if low or self._was_low:
            reserve = min(RESERVE, self._capacity // 8)
            if not self._reserve.exists() and self._free() > reserve + MARGIN:
                self._reserve.write_bytes(os.urandom(reserve))  # a disk may compress zeros away
            _let_grow(db, may_grow := self._reserve.exists() and self._free() > needed)
            self._was_low = low or not may_grow

    def _free(self) -> int:
        """Some file systems do not say."""
        return shutil.disk_usage(self._reserve.parent).free if self._capacity else 2**62


class _UnlessFull:
    """Goes on after its block, if that fails for lack of room."""

    def __enter__(self) -> None: ...

    def __exit__(self, _: object, error: object, __: object) -> bool:
        return getattr(error, "sqlite_errorname", None) in NO_ROOM


def _zero_free_pages(db: Connection) -> None:
    """Rows of zeros take them up, and then give them back."""
    (page,) = db.execute("PRAGMA page_size").fetchone()
    try:
        while free := db.execute("PRAGMA freelist_count").fetchone()[0]:
            _restart_log(db)
            db.execute(FILL, [min(free, MARGIN // 8 // page + 1) * (page - 4) + page // 7])
    finally:
        _restart_log(db)
        db.execute(UNFILL)


def _restart_log(db: Connection) -> None:
    """Its file keeps its size, and is written again from the start."""
    with suppress(sqlite3.OperationalError):
        db.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()


def _let_grow(db: Connection, allowed: bool) -> None:
    """A limit below the file's size stands for that size."""
    db.execute(f"PRAGMA max_page_count = {2**32 - 2 if allowed else 1}").fetchall()
