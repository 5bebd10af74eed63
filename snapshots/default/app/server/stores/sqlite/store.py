"""Sessions in one SQLite file, which the processes of one machine can share."""

import asyncio
import glob
import json
import secrets
import sqlite3
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from sqlite3 import Connection
from typing import Annotated, Any, Literal

from ...core.errors import (
    ApiError,
    LeaseLostError,
    StartupError,
    StoreUnavailableError,
    TurnCancelledError,
)
from ...core.settings import MIB, EnvSettings, Settings, Word, load_settings
from ..cache import Cache
from ..contract import POINTERS, SESSIONS, Change, Key, Lease, Listed, Position, shelf
from ..shared import SharedStore, Term
from ..tags import Filed, Query
from . import disks, lists, schema, traces
from .room import FILL, UNFILL, Room
from .traces import unpadded
from .worker import WAIT_SECONDS, Worker
from .writer import Writer

DEFAULT_URL = "sqlite:///data/sessions.db"
GUESTS_URL = "sqlite:///.agent-server/sessions.db"
"""In a repository whose `data/` and `.gitignore` are its own."""
BATCH = 500
RETRY_SECONDS = 5
SMALL_TURN = 32 * 1024
KEY = "user_id = ? AND session_id = ?"
UNLEASED = "lease = NULL, lease_ends = 0"
# Many leases go in and out as one JSON text, since a thread must win the GIL back after each row.
GIVEN = """(user_id, session_id, lease) IN (
    SELECT json_extract(value, '$[0]'), json_extract(value, '$[1]'), json_extract(value, '$[2]')
    FROM json_each(?))"""
NOT_REWRITTEN = (
    "It is deleted, but pieces of it can stay until SQLite's file is rewritten, and {}. Free some "
    "of the disk, or wait for a quiet time, and run this again."
)
LOG_IN_USE = (
    "It is deleted, but its text stays in SQLite's log until another program, such as a backup, "
    "has stopped reading the database."
)


class SqliteSettings(EnvSettings):
    sqlite_synchronous: Annotated[Literal["normal", "full"], Word] = "full"
    sqlite_needs_volume: bool = False
    """The Dockerfile sets it, since nothing else tells every platform's container from a machine."""


class SqliteStore(SharedStore):
    def __init__(self, settings: Settings, cache: Cache[Any], guest: bool = False) -> None:
        self._default = GUESTS_URL if guest else DEFAULT_URL
        self._url = settings.store_url.get_secret_value() if settings.store_url else ""
        self._lease_seconds = settings.lease_seconds
        self._settings, self._own = settings, load_settings(SqliteSettings)
        self._scrubbing: asyncio.Task[None] | None = None

    async def open(self) -> None:
        self.path = path = _path(self._url.strip() or self._default)
        if not self._url.strip():
            needs_volume = self._own.sqlite_needs_volume
            disks.require_lasting(self._default, path.parent, self._settings, needs_volume)
        try:
            _make_folder(path)
            self._room = Room(path)
            await asyncio.to_thread(schema.prepare, path, self._room)
            self._writer = Writer(path, self._room, self._own.sqlite_synchronous == "full")
            self._reader = Worker(path)
        except (OSError, sqlite3.Error) as error:
            raise StartupError(f"Cannot open {path} (AGENT_STORE_URL): {error}") from None

    async def close(self) -> None:
        if self._scrubbing:
            self._scrubbing.cancel()
        await self._reader.close()
        await self._writer.close()

    async def ping(self) -> None:
        def look(db: Connection) -> bool:
            db.execute("SELECT 1 FROM agent_sessions LIMIT 1").fetchall()
            return self._room.is_doubtful()

        def try_out(db: Connection) -> None:
            db.execute(FILL, (size + SMALL_TURN,))
            db.execute(UNFILL)

        if await self._reader.run(look):
            # One huge turn that did not fit must not take the server out of service.
            size = min(self._room.refused, MIB) or 1
            await self._writer.write(try_out, size)
            self._room.refused = 0

    async def acquire(self, key: Key) -> Lease | None:
        sql = """INSERT INTO agent_sessions (user_id, session_id, lease, lease_ends, tags)
            VALUES (?, ?, ?, ?, NULL) ON CONFLICT (user_id, session_id) DO UPDATE
            SET lease = excluded.lease, lease_ends = excluded.lease_ends, cancelled = 0
            WHERE lease_ends < ? RETURNING head"""
        token = secrets.token_hex(16)

        def write(db: Connection) -> list[Any]:
            now = time.time()  # only now, since the call may have waited in line
            return db.execute(sql, (*key.stored, token, now + self._lease_seconds, now)).fetchall()

        rows = await self._writer.write(write)
        return Lease(key, token, _head_in(rows)) if rows else None

    async def renew_all(self, leases: Sequence[Lease]) -> dict[Lease, ApiError]:
        def look(db: Connection) -> Any:
            sql = f"""SELECT json_group_object(lease, json_array(lease_ends, cancelled))
                FROM agent_sessions WHERE {GIVEN}"""
            return json.loads(db.execute(sql, given).fetchall()[0][0])

        def extend(db: Connection) -> None:
            sql = f"UPDATE agent_sessions SET lease_ends = ? WHERE {GIVEN}"
            db.execute(sql, (time.time() + self._lease_seconds, *given))

        given = [json.dumps([(*lease.key.stored, lease.token) for lease in leases])]
        held = await self._reader.run(look, urgent=True)
        soon = time.time() + self._lease_seconds * 0.8  # so most calls write nothing
        if any(ends < soon for ends, _ in held.values()):
            await self._writer.write(extend, urgent=True)
        return {
            lease: TurnCancelledError() if lease.token in held else LeaseLostError()
            for lease in leases
            if lease.token not in held or held[lease.token][1]
        }

    async def term(self, key: Key) -> Term:
        sql = f"SELECT lease_ends FROM agent_sessions WHERE {KEY}"
        rows = await self._reader.rows(sql, *key.stored)
        return Term(rows[0][0] if rows else 0, time.time())

    async def commit(self, lease: Lease, change: Change, *, release: bool) -> None:
        def write(db: Connection) -> None:
            row = _held(db, lease)
            if change.drop:
                sql = """DELETE FROM agent_parts
                    WHERE session = ? AND name IN (SELECT value FROM json_each(?))"""
                db.execute(sql, (row, json.dumps(list(change.drop))))
            sql = "REPLACE INTO agent_parts (session, name, data) VALUES (?, ?, padded(?))"
            db.executemany(sql, [(row, name, data) for name, data in change.put.items()])
            ending = f", {UNLEASED}" if release else ""
            sql = f"""UPDATE agent_sessions SET head = padded(?1, ?3), updated_at = ?2, tags = ?3,
                revision = revision + 1{ending} WHERE id = ?4"""
            tags = change.tags if lease.key.space == SESSIONS else None
            db.execute(sql, (change.head, change.updated_at, tags, row))

        size = len(change.head) + sum(map(len, change.put.values()))
        await self._writer.write(write, size, flush=change.flush)

    async def release(self, lease: Lease) -> None:
        def write(db: Connection) -> None:
            ours, values = f"{KEY} AND lease = ?", (*lease.key.stored, lease.token)
            db.execute(f"DELETE FROM agent_sessions WHERE {ours} AND head IS NULL", values)
            db.execute(f"UPDATE agent_sessions SET {UNLEASED} WHERE {ours}", values)

        await self._writer.write(write)

    async def cancel(self, key: Key) -> bool:
        sql = f"UPDATE agent_sessions SET cancelled = 1 WHERE {KEY} AND lease_ends >= ?"
        return await self._writer.write(
            lambda db: db.execute(sql, (*key.stored, time.time())).rowcount > 0
        )

    async def swap(self, key: Key, old: bytes | None, new: bytes | None, updated_at: int) -> bool:
        def write(db: Connection) -> bool:
            if _head(db, key) != old:
                return False
            db.execute(f"DELETE FROM agent_sessions WHERE {KEY}", key.stored)
            if new is not None:
                head = "?" if key.space == POINTERS else "padded(?)"  # many, and with no text
                sql = f"""INSERT INTO agent_sessions (user_id, session_id, head, updated_at, tags)
                    VALUES (?, ?, {head}, ?, NULL)"""
                db.execute(sql, (*key.stored, new, updated_at))
            return True

        size = len(new or b"")
        return await self._writer.write(write, size, erases=size < len(old or b""), flush=True)

    async def delete(self, key: Key) -> bool:
        def write(db: Connection) -> bool:
            sql = f"DELETE FROM agent_sessions WHERE {KEY} RETURNING updated_at, lease, lease_ends"
            updated_at, lease, ends = db.execute(sql, key.stored).fetchone() or (None, None, 0)
            if leased := ends >= time.time():  # its holder has yet to see the mark
                sql = """INSERT INTO agent_sessions (user_id, session_id, lease, lease_ends, cancelled)
                    VALUES (?, ?, ?, ?, 1)"""
                db.execute(sql, (*key.stored, lease, ends))
            return bool(leased) or updated_at is not None

        return await self._writer.write(write, erases=True, flush=True)

    async def scrub(self) -> None:
        """If the log is in use, it is emptied later."""
        deadline = time.monotonic() + WAIT_SECONDS
        while not await self._empty_log():
            if time.monotonic() > deadline:
                self._scrubbing = self._scrubbing or asyncio.create_task(self._scrub_later())
                raise StoreUnavailableError(LOG_IN_USE)
            await asyncio.sleep(0.05)

    async def erase_remains(self, user: str) -> None:
        try:
            await self._writer.run(lambda db: traces.rewrite_once(db, self._room))
            await self._writer.run(lambda db: traces.rewrite_names(db, self._room))
        except StoreUnavailableError as error:
            raise StoreUnavailableError(NOT_REWRITTEN.format(error.__cause__)) from error
        finally:
            await self.scrub()

    async def head(self, key: Key) -> bytes | None:
        return await self._reader.run(lambda db: _head(db, key))

    async def read(self, key: Key, names: Sequence[str]) -> dict[str, bytes]:
        # The cast is for a part that was edited by hand, which SQLite then keeps as text.
        sql = f"""SELECT name, CAST(data AS BLOB) FROM agent_parts JOIN agent_sessions
            ON session = id WHERE {KEY} AND name IN (SELECT value FROM json_each(?))"""
        rows = await self._reader.rows(sql, *key.stored, json.dumps(list(names)))
        return {name: unpadded(data) for name, data in rows}

    async def page(
        self, user: str, limit: int, before: Position, space: str = SESSIONS
    ) -> list[Listed]:
        sql = """SELECT updated_at, session_id, head FROM agent_sessions
            WHERE user_id = ? AND (updated_at, session_id) < (?, ?)
            ORDER BY 1 DESC, 2 DESC LIMIT ?"""
        rows = await self._reader.rows(sql, shelf(user, space), *(before or (2**62, "")), limit)
        return [Listed(at, session_id, unpadded(head)) for at, session_id, head in rows]

    async def tagged(self, query: Query) -> list[Filed]:
        return await self._reader.run(lambda db: lists.tagged(db, query))

    async def retag(self, tags: Mapping[Filed, str]) -> None:
        await self._writer.write(lambda db: lists.retag(db, tags))

    async def expire(self, before: int, limit: int) -> int:
        sql = """DELETE FROM agent_sessions WHERE id IN (
            SELECT id FROM agent_sessions WHERE updated_at < ? AND lease_ends < ? LIMIT ?)"""
        return await self._writer.write(
            lambda db: db.execute(sql, (before, time.time(), limit)).rowcount, erases=True
        )

    async def keys(self, unwritten: bool = False) -> AsyncIterator[Key]:
        sql = """SELECT user_id, session_id FROM agent_sessions
            WHERE (user_id, session_id) > (?, ?) AND (head IS NOT NULL OR ?)
            ORDER BY 1, 2 LIMIT ?"""
        key = Key("", "")
        while rows := await self._reader.rows(sql, *key.stored, unwritten, BATCH):
            for key in map(Key.from_stored, rows):
                yield key

    async def _empty_log(self) -> bool:
        return await self._writer.run(lambda db: self._room.erase(db, lambda: traces.empty_log(db)))

    async def _scrub_later(self) -> None:
        while self._scrubbing:
            await asyncio.sleep(RETRY_SECONDS)
            with suppress(StoreUnavailableError):
                if await self._empty_log():
                    self._scrubbing = None


def _head(db: Connection, key: Key) -> bytes | None:
    sql = f"SELECT head FROM agent_sessions WHERE {KEY}"
    return _head_in(db.execute(sql, key.stored).fetchall())


def _head_in(rows: list[Any]) -> bytes | None:
    return None if not rows or rows[0][0] is None else unpadded(rows[0][0])


def _held(db: Connection, lease: Lease) -> int:
    """The session's row. A lease that ran out holds until another takes it."""
    sql = f"SELECT id, cancelled FROM agent_sessions WHERE {KEY} AND lease = ?"
    found = db.execute(sql, (*lease.key.stored, lease.token)).fetchone()
    if not found:
        raise LeaseLostError
    if found[1]:
        raise TurnCancelledError
    return int(found[0])


def _make_folder(path: Path) -> None:
    """One that is the server's own keeps the conversations out of git."""
    is_own = not path.parent.exists() or path == _path(GUESTS_URL)
    path.parent.mkdir(parents=True, exist_ok=True)
    if is_own and not (rules := path.with_name(".gitignore")).exists():
        rules.write_text(f"/.gitignore\n/{glob.escape(path.name)}*\n", "utf-8")


def _path(url: str) -> Path:
    scheme, _, path = url.partition(":///")
    if scheme.lower() != "sqlite" or not path or ":memory:" in path or "?" in path:
        raise StartupError(
            "AGENT_STORE_URL must name a file: sqlite:///relative/path.db or "
            "sqlite:////absolute/path.db. For another store, run: copier update"
        )
    return Path(path).expanduser().absolute()
