"""The SQLite tables, and how an older file is brought up to date."""

import logging
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path
from sqlite3 import Connection

from ...core.errors import StartupError
from . import traces
from .room import Room

logger = logging.getLogger(__name__)
# Append only: a file's version is the number of these that it has had.
MIGRATIONS = [
    [
        """CREATE TABLE agent_sessions (
            id INTEGER PRIMARY KEY,
            user_id TEXT NOT NULL,
            session_id TEXT NOT NULL,
            updated_at INTEGER,
            lease TEXT,
            lease_ends REAL NOT NULL DEFAULT 0,
            cancelled INTEGER NOT NULL DEFAULT 0,
            head BLOB,
            UNIQUE (user_id, session_id)
        )""",
        "CREATE INDEX agent_sessions_by_user ON agent_sessions (user_id, updated_at, session_id)",
        "CREATE INDEX agent_sessions_by_age ON agent_sessions (updated_at)",
        """CREATE TABLE agent_parts (
            session INTEGER NOT NULL REFERENCES agent_sessions ON DELETE CASCADE,
            name TEXT NOT NULL,
            data BLOB NOT NULL,
            PRIMARY KEY (session, name)
        )""",
    ],
]
# These are no new version, so an older server can go on. What it writes is put in doubt, since it
# does not raise `revision`. A row whose `tags` are NULL is no session.
TAGS = [
    "ALTER TABLE agent_sessions ADD revision INTEGER NOT NULL DEFAULT 0",
    "ALTER TABLE agent_sessions ADD tags TEXT DEFAULT ''",
    """CREATE INDEX agent_sessions_by_tags
        ON agent_sessions (tags, updated_at, user_id, session_id) WHERE tags IS NOT NULL""",
    """CREATE INDEX agent_sessions_by_users_tags
        ON agent_sessions (user_id, tags, updated_at, session_id) WHERE tags IS NOT NULL""",
    """CREATE TRIGGER agent_doubt_tags AFTER UPDATE OF head ON agent_sessions
        WHEN new.revision = old.revision AND new.tags IS NOT ''
        BEGIN UPDATE agent_sessions SET tags = '' WHERE id = new.id; END""",
]


def prepare(path: Path, room: Room) -> None:
    if sqlite3.sqlite_version_info < (3, 35):
        raise StartupError(f"SQLite 3.35 is needed, and this Python has {sqlite3.sqlite_version}.")
    if not path.exists():
        path.touch(0o600)
    with closing(sqlite3.connect(path, timeout=30, isolation_level=None)) as db:
        db.execute(f"PRAGMA page_size = {traces.PAGE_SIZE}")
        _use_wal(db)
        traces.prevent(db)
        db.execute("BEGIN IMMEDIATE")  # workers that start together take turns
        db.execute("CREATE TABLE IF NOT EXISTS agent_schema (version INTEGER PRIMARY KEY)")
        (version,) = db.execute("SELECT coalesce(max(version), 0) FROM agent_schema").fetchone()
        if version > len(MIGRATIONS):
            raise StartupError(f"{path} is from a newer server. Update this one.")
        for number, statements in enumerate(MIGRATIONS[version:], version + 1):
            for statement in statements:
                db.execute(statement)
            db.execute("INSERT INTO agent_schema VALUES (?)", (number,))
        if not db.execute("PRAGMA index_info(agent_sessions_by_tags)").fetchall():
            for statement in TAGS:
                db.execute(statement)
        # What processes that were killed in a session's first turn left behind.
        sql = "DELETE FROM agent_sessions WHERE updated_at IS NULL AND lease_ends < ?"
        db.execute(sql, (time.time(),))
        db.commit()
        try:
            traces.rewrite_once(db, room)
        except sqlite3.OperationalError as error:  # a full disk must not stop a delete, its cure
            logger.warning("%s may hold deleted text until a start rewrites it: %s", path, error)
        with suppress(sqlite3.OperationalError):
            traces.empty_log(db)  # in case a process was killed during a delete


def _use_wal(db: Connection) -> None:
    """Unlike other statements, this one can fail at once when another process has the file."""
    deadline = time.monotonic() + 30
    while True:
        try:
            db.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if not error.sqlite_errorname.startswith("SQLITE_BUSY") or time.monotonic() > deadline:
                raise
            time.sleep(0.02)
