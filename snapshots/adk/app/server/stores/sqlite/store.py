"""Sessions in one SQLite file, which the processes of one machine can share."""

import asyncio
import logging
import secrets
import sqlite3
import time
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from sqlite3 import Connection
from typing import Any, ClassVar, TypeVar

from app.server.errors import (
    LeaseLostError,
    StartupError,
    StoreUnavailableError,
    TurnCancelledError,
)
from app.server.settings import Settings
from app.server.stores.cache import Cache
from app.server.stores.contract import SESSIONS, Change, Key, Lease, Listed, shelf
from app.server.stores.sqlite import search

logger = logging.getLogger(__name__)
T = TypeVar("T")
DEFAULT_URL = "sqlite:///data/sessions.db"
WAIT_SECONDS = 4
BATCH = 500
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
KEY = "user_id = ? AND session_id = ?"


class Worker:
    """A connection with a thread of its own, so that the event loop never waits for a lock."""

    def __init__(self, path: Path, begin: str) -> None:
        self._begin = begin
        self._thread = ThreadPoolExecutor(1, "sqlite")
        self._db = sqlite3.connect(
            path, WAIT_SECONDS, isolation_level=None, check_same_thread=False
        )
        self._db.execute("PRAGMA foreign_keys = ON")
        # Survives a killed process. FULL survives a power cut too, for a disk flush per write.
        self._db.execute("PRAGMA synchronous = NORMAL")

    async def run(self, work: Callable[[Connection], T]) -> T:
        """Run `work` as one transaction."""
        deadline = time.monotonic() + WAIT_SECONDS

        def transact() -> T:
            if time.monotonic() > deadline:  # or each queued call would wait its own full time
                raise sqlite3.OperationalError("the database is busy")
            with self._db:
                self._db.execute(self._begin)
                return work(self._db)

        try:
            return await asyncio.get_running_loop().run_in_executor(self._thread, transact)
        except sqlite3.Error as error:
            logger.warning("SQLite failed: %s", error)
            raise StoreUnavailableError from error

    async def rows(self, sql: str, *values: object) -> list[Any]:
        return await self.run(lambda db: db.execute(sql, values).fetchall())

    async def close(self) -> None:
        await asyncio.wrap_future(self._thread.submit(self._db.close))
        self._thread.shutdown()


class SqliteStore:
    durable: ClassVar[bool] = True
    shared: ClassVar[bool] = True

    def __init__(self, settings: Settings, cache: Cache[Any]) -> None:
        self._url = settings.store_url.get_secret_value() if settings.store_url else DEFAULT_URL
        self._lease_seconds = settings.lease_seconds

    async def open(self) -> None:
        path = _path(self._url.strip())
        try:
            await asyncio.to_thread(_prepare, path)
            self._writer = Worker(path, "BEGIN IMMEDIATE")
            self._reader = Worker(path, "BEGIN")
        except (OSError, sqlite3.Error) as error:
            raise StartupError(f"Cannot open {path} (AGENT_STORE_URL): {error}") from None

    async def close(self) -> None:
        await self._reader.close()
        await self._writer.close()

    async def ping(self) -> None:
        await self._reader.rows("SELECT 1 FROM agent_sessions LIMIT 1")

    async def acquire(self, key: Key) -> Lease | None:
        token, now = secrets.token_hex(16), time.time()
        rows = await self._writer.rows(
            """INSERT INTO agent_sessions (user_id, session_id, lease, lease_ends)
            VALUES (?, ?, ?, ?) ON CONFLICT (user_id, session_id) DO UPDATE
            SET lease = excluded.lease, lease_ends = excluded.lease_ends, cancelled = 0
            WHERE lease_ends < ? RETURNING head""",
            *(*key.stored, token, now + self._lease_seconds, now),
        )
        return Lease(key, token, rows[0][0]) if rows else None

    async def renew(self, lease: Lease) -> None:
        row, ends = await self._reader.run(lambda db: _held(db, lease))
        extended = time.time() + self._lease_seconds
        if extended - ends > self._lease_seconds / 5:  # so most calls write nothing
            sql = "UPDATE agent_sessions SET lease_ends = ? WHERE id = ? AND lease = ?"
            await self._writer.rows(sql, extended, row, lease.token)

    async def commit(self, lease: Lease, change: Change, *, release: bool) -> None:
        def write(db: Connection) -> None:
            row, ends = _held(db, lease)
            db.executemany(
                "DELETE FROM agent_parts WHERE session = ? AND name = ?",
                [(row, name) for name in change.drop],
            )
            db.executemany(
                "INSERT OR REPLACE INTO agent_parts (session, name, data) VALUES (?, ?, ?)",
                [(row, name, data) for name, data in change.put.items()],
            )
            db.execute(
                """UPDATE agent_sessions SET head = ?, updated_at = ?, lease = ?, lease_ends = ?
                WHERE id = ?""",
                (
                    change.head,
                    change.updated_at,
                    *((None, 0) if release else (lease.token, ends)),
                    row,
                ),
            )

        await self._writer.run(write)

    async def release(self, lease: Lease) -> None:
        def write(db: Connection) -> None:
            ours, values = f"{KEY} AND lease = ?", (*lease.key.stored, lease.token)
            db.execute(f"DELETE FROM agent_sessions WHERE {ours} AND head IS NULL", values)
            db.execute(
                f"UPDATE agent_sessions SET lease = NULL, lease_ends = 0 WHERE {ours}", values
            )

        await self._writer.run(write)

    async def cancel(self, key: Key) -> bool:
        sql = f"UPDATE agent_sessions SET cancelled = 1 WHERE {KEY} AND lease_ends >= ? RETURNING 1"
        return bool(await self._writer.rows(sql, *key.stored, time.time()))

    async def delete(self, key: Key) -> bool:
        def write(db: Connection) -> bool:
            sql = f"DELETE FROM agent_sessions WHERE {KEY} RETURNING updated_at, lease, lease_ends"
            updated_at, lease, ends = db.execute(sql, key.stored).fetchone() or (None, None, 0)
            if leased := ends >= time.time():
                db.execute(
                    """INSERT INTO agent_sessions (user_id, session_id, lease, lease_ends, cancelled)
                    VALUES (?, ?, ?, ?, 1)""",
                    (*key.stored, lease, ends),
                )
            return bool(leased) or updated_at is not None

        return await self._writer.run(write)

    async def head(self, key: Key) -> bytes | None:
        rows = await self._reader.rows(f"SELECT head FROM agent_sessions WHERE {KEY}", *key.stored)
        return rows[0][0] if rows else None

    async def read(self, key: Key, names: Sequence[str]) -> dict[str, bytes]:
        # The cast is for a part that was edited by hand, which SQLite then keeps as text.
        sql = f"""SELECT name, CAST(data AS BLOB) FROM agent_parts JOIN agent_sessions
            ON session = id WHERE {KEY} AND name = ?"""
        return await self._reader.run(
            lambda db: dict(row for name in names for row in db.execute(sql, (*key.stored, name)))
        )

    async def page(
        self, user: str, limit: int, before: tuple[int, str] | None, space: str = SESSIONS
    ) -> list[Listed]:
        rows = await self._reader.rows(
            """SELECT updated_at, session_id, head FROM agent_sessions
            WHERE user_id = ? AND (updated_at, session_id) < (?, ?)
            ORDER BY updated_at DESC, session_id DESC LIMIT ?""",
            *(shelf(user, space), *(before or (2**62, "")), limit),
        )
        return [Listed(*row) for row in rows]

    async def expire(self, before: int, limit: int) -> int:
        rows = await self._writer.rows(
            """DELETE FROM agent_sessions WHERE id IN (
                SELECT id FROM agent_sessions WHERE updated_at < ? AND lease_ends < ? LIMIT ?
            ) RETURNING 1""",
            *(before, time.time(), limit),
        )
        return len(rows)

    async def rank(self, words: Sequence[str], texts: Sequence[str]) -> list[int]:
        return await asyncio.to_thread(search.rank, words, texts)

    async def keys(self) -> AsyncIterator[Key]:
        sql = """SELECT user_id, session_id FROM agent_sessions
            WHERE (user_id, session_id) > (?, ?) AND head IS NOT NULL ORDER BY 1, 2 LIMIT ?"""
        key = Key("", "")
        while rows := await self._reader.rows(sql, *key.stored, BATCH):
            for key in map(Key.from_stored, rows):
                yield key


def _held(db: Connection, lease: Lease) -> tuple[int, float]:
    """The session's row and when the lease ends. One that ran out holds until another takes it."""
    sql = f"SELECT id, lease_ends, cancelled FROM agent_sessions WHERE {KEY} AND lease = ?"
    found = db.execute(sql, (*lease.key.stored, lease.token)).fetchone()
    if not found:
        raise LeaseLostError
    if found[2]:
        raise TurnCancelledError
    return found[0], found[1]


def _path(url: str) -> Path:
    scheme, _, path = url.partition(":///")
    if scheme.lower() != "sqlite" or not path or ":memory:" in path or "?" in path:
        raise StartupError(
            "AGENT_STORE_URL must name a file: sqlite:///relative/path.db or "
            "sqlite:////absolute/path.db. For another store, run: copier update"
        )
    return Path(path).expanduser().absolute()


def _prepare(path: Path) -> None:
    if sqlite3.sqlite_version_info < (3, 35):
        raise StartupError(f"SQLite 3.35 is needed, and this Python has {sqlite3.sqlite_version}.")
    path.parent.mkdir(parents=True, exist_ok=True)
    if not path.exists():
        path.touch(0o600)
    db = sqlite3.connect(path, timeout=30, isolation_level=None)
    try:
        _use_wal(db)
        db.execute("BEGIN IMMEDIATE")  # workers that start together take turns
        db.execute("CREATE TABLE IF NOT EXISTS agent_schema (version INTEGER PRIMARY KEY)")
        (version,) = db.execute("SELECT coalesce(max(version), 0) FROM agent_schema").fetchone()
        if version > len(MIGRATIONS):
            raise StartupError(
                f"{path} has schema {version}, from a newer server. Update this one."
            )
        for number, statements in enumerate(MIGRATIONS[version:], version + 1):
            for statement in statements:
                db.execute(statement)
            db.execute("INSERT INTO agent_schema VALUES (?)", (number,))
        # What processes that were killed in a session's first turn left behind.
        sql = "DELETE FROM agent_sessions WHERE updated_at IS NULL AND lease_ends < ?"
        db.execute(sql, (time.time(),))
        db.commit()
    finally:
        db.close()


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
