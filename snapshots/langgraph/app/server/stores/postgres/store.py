"""Sessions in PostgreSQL. Each step of a turn is one statement, and holds no connection after."""

import secrets
from collections.abc import AsyncIterator, Mapping, Sequence
from datetime import timedelta
from functools import partial
from typing import Any

import asyncpg  # type: ignore[import-untyped, unused-ignore]

from ...core.errors import ApiError, LeaseLostError, StartupError, TurnCancelledError
from ...core.settings import Settings
from ..cache import Cache
from ..contract import SESSIONS, Change, Key, Lease, Listed, Position, shelf
from ..pool import WAIT_SECONDS, Pool
from ..shared import SharedStore, Term
from ..tags import Filed, Mark, Query
from . import address, lists, schema

POOL_SIZE = 10
BATCH = 500
BAD_VALUES = (ValueError, OverflowError, LookupError)
FAILURES = (OSError, asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError)
BAD_URL = (
    "Set AGENT_STORE_URL to postgresql://user:password@host:5432/database, with any @ / ? # or % "
    "in the password percent-encoded. .env.example has the URL for compose.yaml."
)
KEY = "user_id = $1 AND session_id = $2"
# Waits for the disk even where the database's default is not to, and keeps a stricter level.
FLUSH = """set_config('synchronous_commit',
    replace(current_setting('synchronous_commit'), 'off', 'on'), true)"""
# This one does not wait for the disk: if a crash loses the lease, the commit is refused.
ACQUIRE = """
    INSERT INTO agent_sessions AS s (user_id, session_id, lease, lease_ends, tags)
    VALUES ($1, $2, $3, now() + $4, NULL) ON CONFLICT (user_id, session_id) DO UPDATE
    SET lease = $3, lease_ends = now() + $4, cancelled = s.cancelled AND s.lease IS NOT DISTINCT FROM $3
    WHERE s.lease_ends < now() OR s.lease = $3
    RETURNING head, set_config('synchronous_commit', 'off', true)"""
# Writes only once a fifth of a lease has passed, and lets no locked row hold up the others.
RENEW = """
    WITH held AS (
        SELECT id, lease, cancelled FROM agent_sessions
        JOIN unnest($1::text[], $2::text[], $3::text[]) AS given (user_id, session_id, lease)
        USING (user_id, session_id, lease)
    ), extended AS (
        UPDATE agent_sessions SET lease_ends = now() + $4::interval WHERE id = ANY (ARRAY(
            SELECT id FROM agent_sessions AS s JOIN held USING (id, lease)
            WHERE lease_ends < now() + $4::interval * 0.8 FOR NO KEY UPDATE OF s SKIP LOCKED
        ))
    ) SELECT lease, cancelled FROM held"""
COMMIT = f"""
    WITH held AS (
        UPDATE agent_sessions SET head = $4, updated_at = $5, tags = $11, revision = revision + 1,
            lease = CASE WHEN $6 THEN NULL ELSE lease END,
            lease_ends = CASE WHEN $6 THEN 'epoch' ELSE lease_ends END
        WHERE {KEY} AND lease = $3 AND NOT cancelled RETURNING id
    ), dropped AS (
        DELETE FROM agent_parts USING held WHERE session = id AND name = ANY ($7::text[])
    ), put AS (
        INSERT INTO agent_parts (session, name, data)
        SELECT * FROM held, unnest($8::text[], $9::bytea[])
        ON CONFLICT (session, name) DO UPDATE SET data = excluded.data
    ) SELECT CASE WHEN $10 THEN {FLUSH} ELSE set_config('synchronous_commit', 'off', true) END
    FROM held"""
ADD_VALUE = f"""
    INSERT INTO agent_sessions AS s (user_id, session_id, head, updated_at, tags)
    VALUES ($1, $2, $3, $4, NULL) ON CONFLICT (user_id, session_id) DO UPDATE
    SET head = $3, updated_at = $4, tags = NULL, revision = s.revision + 1
    WHERE s.head IS NULL RETURNING {FLUSH}"""
CHANGE_VALUE = f"""
    UPDATE agent_sessions SET head = $3, updated_at = $4, tags = NULL, revision = revision + 1
    WHERE {KEY} AND head = $5 RETURNING {FLUSH}"""
PAGE = """SELECT updated_at, session_id, head FROM agent_sessions
    WHERE user_id = $1 AND (updated_at, session_id) < ($2, $3) ORDER BY 1 DESC, 2 DESC LIMIT $4"""
# The start of a text is enough, and a tsvector holds no more than a megabyte.
RANK = """
    SELECT place - 1 FROM unnest($2::text[]) WITH ORDINALITY AS given (words, place),
        to_tsvector('english', left(words, 100000)) AS text,
        websearch_to_tsquery('english', $1) AS query
    WHERE text @@ query ORDER BY ts_rank(text, query) DESC, place"""


class PostgresStore(SharedStore):
    def __init__(self, settings: Settings, cache: Cache[Any]) -> None:
        self._url = settings.store_url.get_secret_value() if settings.store_url else ""
        self._lease_time = timedelta(seconds=settings.lease_seconds)

    async def open(self) -> None:
        try:
            url, tls, seconds = address.parse(self._url)
            connect = partial(asyncpg.connect, url, ssl=tls, statement_cache_size=0)
            db = await connect(timeout=seconds or 2 * WAIT_SECONDS, command_timeout=120)
            try:
                await schema.migrate(db)
                # A pooler gives its clients process ids of its own making.
                direct = db.get_server_pid() == await db.fetchval("SELECT pg_backend_pid()")
            finally:
                db.terminate()
        except (*BAD_VALUES, *FAILURES) as error:
            # Errors about certificates are ValueErrors too. The others may quote the password.
            if isinstance(error, BAD_VALUES) and "certificate" not in str(error):
                raise StartupError(BAD_URL) from None
            reason = str(error) or "it did not answer"
            reason += address.UNTRUSTED if "certificate verify failed" in reason else ""
            raise StartupError(f"Cannot use PostgreSQL at AGENT_STORE_URL: {reason}") from None
        # Behind a pooler, a prepared statement may be missing, or its name may be another's.
        connect = partial(connect, timeout=None, statement_cache_size=100 if direct else 0)
        self._pool: Pool[asyncpg.Connection] = Pool(
            "PostgreSQL", POOL_SIZE, connect, _disconnect, FAILURES, seconds or WAIT_SECONDS
        )

    async def close(self) -> None:
        await self._pool.clear()

    async def ping(self) -> None:
        await self._rows("DELETE FROM agent_sessions WHERE false")  # refused if it is read-only

    async def acquire(self, key: Key) -> Lease | None:
        token = secrets.token_hex(16)
        rows = await self._rows(ACQUIRE, *key.stored, token, self._lease_time)
        return Lease(key, token, rows[0]["head"]) if rows else None

    async def renew_all(self, leases: Sequence[Lease]) -> dict[Lease, ApiError]:
        columns = zip(*((*lease.key.stored, lease.token) for lease in leases), strict=True)
        values = (*columns, self._lease_time)
        cancelled = dict(await self._pool.run(lambda db: db.fetch(RENEW, *values), urgent=True))
        return {
            lease: TurnCancelledError() if lease.token in cancelled else LeaseLostError()
            for lease in leases
            if cancelled.get(lease.token, True)
        }

    async def term(self, key: Key) -> Term:
        sql = f"""SELECT date_part('epoch', max(lease_ends)), date_part('epoch', now())
            FROM agent_sessions WHERE {KEY}"""
        [(ends, now)] = await self._rows(sql, *key.stored)
        return Term(ends or 0, now)

    async def commit(self, lease: Lease, change: Change, *, release: bool) -> None:
        drop = [name for name in change.drop if name not in change.put]
        values = (*lease.key.stored, lease.token, change.head, change.updated_at, release, drop)
        tags = change.tags if lease.key.space == SESSIONS else None
        rest = (list(change.put), list(change.put.values()), change.flush, tags)
        # Only the caller can tell whether a commit that got no answer has landed.
        if not await self._pool.run(lambda db: db.fetch(COMMIT, *values, *rest), tries=1):
            await self.renew(lease)  # raises the reason
            raise LeaseLostError

    async def release(self, lease: Lease) -> None:
        sql = f"""UPDATE agent_sessions SET lease = NULL, lease_ends = 'epoch'
            WHERE {KEY} AND lease = $3 RETURNING head IS NULL"""
        if any(empty for (empty,) in await self._rows(sql, *lease.key.stored, lease.token)):
            sql = f"DELETE FROM agent_sessions WHERE {KEY} AND head IS NULL AND lease IS NULL"
            await self._rows(sql, *lease.key.stored)

    async def cancel(self, key: Key) -> bool:
        sql = f"""UPDATE agent_sessions SET cancelled = true
            WHERE {KEY} AND lease_ends >= now() RETURNING id"""
        return bool(await self._rows(sql, *key.stored))

    async def swap(self, key: Key, old: bytes | None, new: bytes | None, updated_at: int) -> bool:
        if new is None:
            sql = f"DELETE FROM agent_sessions WHERE {KEY} AND head = $3 RETURNING {FLUSH}"
            return bool(await self._rows(sql, *key.stored, old))
        if old is None:
            return bool(await self._rows(ADD_VALUE, *key.stored, new, updated_at))
        return bool(await self._rows(CHANGE_VALUE, *key.stored, new, updated_at, old))

    async def delete(self, key: Key) -> bool:
        async def erase(db: asyncpg.Connection) -> bool:
            # The limit frees the row if this process freezes while it has it locked.
            limit = "SET LOCAL idle_in_transaction_session_timeout = '10s'"
            await db.execute(f"BEGIN; {limit}; SELECT {FLUSH}")
            sql = f"""SELECT id, head IS NOT NULL, lease_ends >= now()
                FROM agent_sessions WHERE {KEY} FOR UPDATE"""
            row, written, leased = await db.fetchrow(sql, *key.stored) or (None, False, False)
            if leased:  # the row stays until its holder has seen the mark
                sql = """WITH erased AS (DELETE FROM agent_parts WHERE session = $1)
                    UPDATE agent_sessions SET head = NULL, updated_at = NULL, cancelled = true"""
            else:
                sql = "DELETE FROM agent_sessions"
            await db.execute(f"{sql} WHERE id = $1", row)
            await db.execute("COMMIT")
            return bool(written or leased)

        return await self._pool.run(erase)

    async def head(self, key: Key) -> bytes | None:
        rows = await self._rows(f"SELECT head FROM agent_sessions WHERE {KEY}", *key.stored)
        return rows[0]["head"] if rows else None

    async def read(self, key: Key, names: Sequence[str]) -> dict[str, bytes]:
        sql = f"""SELECT name, data FROM agent_parts JOIN agent_sessions ON session = id
            WHERE {KEY} AND name = ANY ($3::text[])"""
        return dict(await self._rows(sql, *key.stored, names))

    async def page(
        self, user: str, limit: int, before: Position, space: str = SESSIONS
    ) -> list[Listed]:
        values = (shelf(user, space), *(before or (2**62, "")), limit)
        return [Listed(*row) for row in await self._rows(PAGE, *values)]

    async def tagged(self, query: Query) -> list[Filed]:
        rows = await self._rows(*lists.statement(query))
        return [Filed(Mark(*row[:3]), row["head"], row["tags"]) for row in rows]

    async def retag(self, tags: Mapping[Filed, str]) -> None:
        rows = [(*row.mark[1:], row.head, its) for row, its in tags.items()]
        await self._rows(lists.RETAG, *zip(*rows, strict=True))

    async def expire(self, before: int, limit: int) -> int:
        sql = """DELETE FROM agent_sessions WHERE id = ANY (ARRAY(
            SELECT id FROM agent_sessions WHERE updated_at < $1 AND lease_ends < now()
            LIMIT $2 FOR UPDATE SKIP LOCKED
        )) RETURNING id"""
        return len(await self._rows(sql, before, limit))

    async def rank(self, words: Sequence[str], texts: Sequence[str]) -> list[int]:
        query = " or ".join(f'"{word}"' for word in words)
        return [place for (place,) in await self._rows(RANK, query, texts)]

    async def keys(self, unwritten: bool = False) -> AsyncIterator[Key]:
        sql = """SELECT user_id, session_id FROM agent_sessions
            WHERE (user_id, session_id) > ($1, $2) AND (head IS NOT NULL OR $3)
            ORDER BY 1, 2 LIMIT $4"""
        key = Key("", "")
        while rows := await self._rows(sql, *key.stored, unwritten, BATCH):
            for key in map(Key.from_stored, rows):
                yield key

    async def _rows(self, sql: str, *values: object) -> list[Any]:
        rows: list[Any] = await self._pool.run(lambda db: db.fetch(sql, *values))
        return rows


async def _disconnect(db: asyncpg.Connection) -> None:
    db.terminate()
