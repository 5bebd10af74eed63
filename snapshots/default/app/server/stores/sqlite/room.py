"""Keeps a full disk curable. Even a delete needs room: SQLite first writes it to its log."""

import os
import secrets
import shutil
import sqlite3
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from ...core.settings import MIB

T = TypeVar("T")
LOW = 32 * MIB
MARGIN = MIB // 4
RESERVE = 6 * MIB  # more than the log holds between checkpoints
# A quota shows as a failed write.
NO_ROOM = ("SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_SHMSIZE")
FILLER = "INSERT INTO agent_sessions (user_id, session_id, head) VALUES ('', ?, zeroblob(?))"


class Room:
    """Stops the file's growth short of the disk's end, and keeps a reserve in case others fill it."""

    def __init__(self, path: Path) -> None:
        self.refused = 0
        """The size of the last write that did not fit."""
        self._folder = path.parent
        self._reserve = Path(f"{path}-reserve")
        self._was_low = True
        if self._free() < MARGIN // 2:  # opening the database needs a little
            self._reserve.unlink(missing_ok=True)

    def is_doubtful(self) -> bool:
        return bool(self.refused) or self._free() < LOW

    def add(self, db: sqlite3.Connection, size: int, write: Callable[[], T]) -> T:
        """Make a write that adds about `size` bytes."""
        if size:
            self._limit(db, size)
        try:
            return write()
        except sqlite3.OperationalError as error:
            if error.sqlite_errorname not in NO_ROOM:
                raise
        _empty_log(db)
        self._limit(db, size)
        before, self.refused = self.refused, size or self.refused or 1
        result = write()
        self.refused = before
        return result

    def erase(self, db: sqlite3.Connection, write: Callable[[], T]) -> T:
        try:
            return write()
        except sqlite3.OperationalError as error:
            if error.sqlite_errorname not in NO_ROOM:
                raise
        self._reserve.unlink(missing_ok=True)
        self._was_low = True
        _empty_log(db)
        _let_grow(db, True)
        try:
            return write()
        except sqlite3.OperationalError as error:
            if error.sqlite_errorname not in NO_ROOM:
                raise
        # Zeroing what is deleted takes as much room in the log, so do that a little at a time.
        db.execute("PRAGMA secure_delete = FAST")
        try:
            result = write()
            _zero_free_pages(db)
            return result
        finally:
            db.execute("PRAGMA secure_delete = ON")

    def _limit(self, db: sqlite3.Connection, size: int) -> None:
        needed = 2 * size + MARGIN  # in the log, and then in the file
        low = self._free() < LOW + needed
        if low:
            _empty_log(db)  # so that the file is owed no room
        if low or self._was_low:
            may_grow = self._keep_reserve() and self._free() > needed
            _let_grow(db, may_grow)
            self._was_low = low or not may_grow

    def _keep_reserve(self) -> bool:
        size = min(RESERVE, shutil.disk_usage(self._folder).total // 8)
        if not self._reserve.exists() and self._free() > size + MARGIN:
            self._reserve.write_bytes(os.urandom(size))  # a disk may compress zeros away
        return self._reserve.exists()

    def _free(self) -> int:
        disk = shutil.disk_usage(self._folder)
        return disk.free if disk.total else 2**62  # some file systems do not say


def _zero_free_pages(db: sqlite3.Connection) -> None:
    """Rows of zeros take them up, and then give them back."""
    (page,) = db.execute("PRAGMA page_size").fetchone()
    try:
        while free := db.execute("PRAGMA freelist_count").fetchone()[0]:
            _empty_log(db)
            size = min(free, MARGIN // 8 // page + 1) * (page - 4) + page // 7  # whole pages
            db.execute(FILLER, (secrets.token_hex(8), size))
    finally:
        _empty_log(db)
        db.execute("DELETE FROM agent_sessions WHERE user_id = ''")


def _empty_log(db: sqlite3.Connection) -> None:
    """The log's file keeps its size, and is written again from its start."""
    with suppress(sqlite3.OperationalError):
        db.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()


def _let_grow(db: sqlite3.Connection, allowed: bool) -> None:
    """A limit below the file's size stands for that size."""
    db.execute(f"PRAGMA max_page_count = {2**32 - 2 if allowed else 1}").fetchall()
