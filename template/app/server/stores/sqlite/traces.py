"""Takes what has been deleted out of SQLite's files.

`secure_delete` zeroes a row where it is. Copies are left in the log, and now and then a piece in
the unused middle of a page whose rows were rearranged. Only rewriting the file reaches those.
"""

import logging
import shutil
import sqlite3
from pathlib import Path
from sqlite3 import Connection

from app.server.settings import MIB
from app.server.stores.sqlite.room import LOW

logger = logging.getLogger(__name__)
QUICKLY_REWRITTEN = 32 * MIB  # other writers wait meanwhile
BRIEF_WAIT_MS = 100


def rewrite_if_quick(db: Connection, path: Path) -> None:
    if _size(db) <= QUICKLY_REWRITTEN and _has_room(db, path):
        db.execute("PRAGMA temp_store = MEMORY")
        db.execute("VACUUM")


def rewrite_once(db: Connection, path: Path) -> None:
    """For a file that may have been written without `secure_delete`."""
    if db.execute("PRAGMA user_version").fetchone()[0]:
        return
    try:
        if not _has_room(db, path):
            raise sqlite3.OperationalError("the disk has too little room")
        db.execute("VACUUM")
        db.execute("PRAGMA user_version = 1")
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


def _has_room(db: Connection, path: Path) -> bool:
    disk = shutil.disk_usage(path.parent)
    return not disk.total or disk.free > 2 * _size(db) + min(LOW, disk.total // 8)
