"""Sessions in Redis. Every write is an operation of sessions.lua."""

import asyncio
import json
import math
import re
import secrets
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import suppress
from contextvars import Context
from hashlib import sha1
from itertools import chain
from pathlib import Path
from typing import Any

from redis import RedisError
from redis.asyncio import Redis
from redis.asyncio.connection import AbstractConnection

from ...core.errors import (
    ApiError,
    LeaseLostError,
    StartupError,
    StoreUnavailableError,
    TurnCancelledError,
)
from ...core.settings import Settings
from ..cache import Cache
from ..contract import SESSIONS, Change, Key, Lease, Listed, Position, shelf
from ..pool import WAIT_SECONDS, Pool
from ..shared import SharedStore, Term
from ..tags import Filed, Mark, Query
from . import checks

POOL_SIZE = 20
SWEEP_SECONDS = 10
BATCH_SECONDS = 0.5
FAILURES = (RedisError, OSError)
SCRIPT = Path(__file__).with_name("sessions.lua").read_bytes()
RUN = ("EVALSHA", sha1(SCRIPT, usedforsecurity=False).hexdigest(), 0)
# The client would take a stray / in a password, or a database that is no number, for localhost/0.
URL = re.compile(r"rediss?://([^/?#]*@)?[^@/?#:][^@/?#]*(/\d*)?(\?[^@#]*)?|unix://.+")
BAD_URL = (
    "Set AGENT_STORE_URL to redis://:password@host:6379/0 (rediss:// for TLS), with any / ? # or % "
    "in the password percent-encoded. .env.example has the URL for compose.yaml."
)


class RedisStore(SharedStore):
    def __init__(self, settings: Settings, cache: Cache[Any]) -> None:
        self._url = settings.store_url.get_secret_value().strip() if settings.store_url else ""
        self._lease_ms = math.ceil(settings.lease_seconds * 1000)

    async def open(self) -> None:
        if not URL.fullmatch(self._url):
            raise StartupError(BAD_URL)
        try:
            async with Redis.from_url(
                self._url, protocol=2, socket_timeout=None, socket_connect_timeout=None
            ) as client:
                await asyncio.wait_for(checks.check_server(client, SCRIPT), 2 * WAIT_SECONDS)
        except (ValueError, TypeError):
            raise StartupError(BAD_URL) from None
        except FAILURES as error:
            reason = str(error) or "it did not answer"
            raise StartupError(f"Cannot use Redis at AGENT_STORE_URL: {reason}") from None
        # Bare connections cost far less for each call, and send no commit twice unawares.
        pool = client.connection_pool
        self._new_connection: Callable[[], AbstractConnection] = pool.make_connection
        self._pool = Pool("Redis", POOL_SIZE, self._connect, _disconnect, FAILURES)
        self._sweeping = asyncio.create_task(self._keep_sweeping(), context=Context())

    async def close(self) -> None:
        self._sweeping.cancel()
        await asyncio.wait([self._sweeping])
        await self._pool.clear()

    async def ping(self) -> None:
        await self._ask("SET", "agent:schema", checks.SCHEMA, "NX")  # refused if full or a replica

    async def acquire(self, key: Key) -> Lease | None:
        token = secrets.token_hex(16)
        granted = await self._ask(*RUN, "acquire", _name(key), token, self._lease_ms)
        return Lease(key, token, granted[0]) if granted else None

    async def renew_all(self, leases: Sequence[Lease]) -> dict[Lease, ApiError]:
        commands = [(*RUN, "renew", _name(it.key), it.token, self._lease_ms) for it in leases]
        replies = await self._pool.run(lambda redis: _send(redis, *commands), urgent=True)
        return {lease: _error(why) for lease, why in zip(leases, replies, strict=True) if why}

    async def term(self, key: Key) -> Term:
        ends, now = await self._ask(*RUN, "term", _name(key))
        return Term(ends / 1000, now / 1000)

    async def commit(self, lease: Lease, change: Change, *, release: bool) -> None:
        values: list[Any] = [*RUN, "commit", _name(lease.key), lease.token, change.head]
        values += [change.updated_at, int(release), change.tags, len(change.drop), *change.drop]
        values += chain.from_iterable(change.put.items())
        # Only the caller can tell whether a commit that got no answer has landed.
        [refusal] = await self._pool.run(lambda redis: _send(redis, values), tries=1)
        if refusal:
            raise _error(refusal)

    async def release(self, lease: Lease) -> None:
        await self._ask(*RUN, "release", _name(lease.key), lease.token)

    async def cancel(self, key: Key) -> bool:
        return bool(await self._ask(*RUN, "cancel", _name(key)))

    async def swap(self, key: Key, old: bytes | None, new: bytes | None, updated_at: int) -> bool:
        return bool(await self._ask(*RUN, "swap", _name(key), old or "", new or "", updated_at))

    async def delete(self, key: Key) -> bool:
        return bool(await self._ask(*RUN, "delete", _name(key)))

    async def head(self, key: Key) -> bytes | None:
        head: bytes | None = await self._ask("HGET", _hash(key), "head")
        return head

    async def read(self, key: Key, names: Sequence[str]) -> dict[str, bytes]:
        fields = [f"part:{name}" for name in names]
        parts = await self._ask("HMGET", _hash(key), *fields) if names else []
        return {name: data for name, data in zip(names, parts, strict=True) if data is not None}

    async def page(
        self, user: str, limit: int, before: Position, space: str = SESSIONS
    ) -> list[Listed]:
        async def fetch(redis: AbstractConnection) -> list[Listed]:
            rows: list[Listed] = []
            start = f"({before[0]:016} {before[1]}" if before else "+"
            while wanted := limit - len(rows):  # again only if a session went in between
                index = f"agent:user:{shelf(user, space)}"
                [found] = await _send(
                    redis, ("ZREVRANGEBYLEX", index, start, "-", "LIMIT", 0, wanted)
                )
                entries = [entry.decode().split(" ", 1) for entry in found]
                keys = [Key(user, session_id, space) for _, session_id in entries]
                heads = await _send(redis, *(("HGET", _hash(key), "head") for key in keys))
                for (time, session_id), head in zip(entries, heads, strict=True):
                    start = f"({time} {session_id}"
                    if head is not None:
                        rows.append(Listed(int(time), session_id, head))
                if len(found) < wanted:
                    break
            return rows

        return await self._pool.run(fetch)

    async def tagged(self, query: Query) -> list[Filed]:
        before = "{:016}\0{}\0{}".format(*query.before)
        command = (query.user or "", json.dumps(query.wanted), before, query.limit)
        while True:
            if (sets := await self._ask(*RUN, "tagged", *command)) is None:
                continue
            entries = (entry.decode().split("\0") for entry in chain.from_iterable(sets))
            marks = [(Mark(int(at), user, name), tags) for _, tags, at, user, name in entries]
            marks = sorted(marks, reverse=True)[: query.limit]
            heads = await self._ask_all([(*RUN, "listed", _marked(mark)) for mark, _ in marks])
            if None not in heads:  # else one has gone, and by now so has its entry
                return [
                    Filed(at, head, tags) for (at, tags), head in zip(marks, heads, strict=True)
                ]

    async def retag(self, tags: Mapping[Filed, str]) -> None:
        await self._ask_all(
            [(*RUN, "retag", _marked(row.mark), _sha1(row.head), its) for row, its in tags.items()]
        )

    async def erase_remains(self, user: str) -> None:
        await self._ask("UNLINK", *(f"agent:label:{it}:{user}" for it in ("", "idle", "paused")))
        await self.sweep()

    async def sweep(self, pause: float = 0) -> None:
        """Bring the index of tags in line with all that older servers have written and erased."""
        for index in ("filed", "by-age"):
            cursor = b"0"
            while (cursor := await self._ask(*RUN, "sweep", "", index, cursor)) != b"0":
                await asyncio.sleep(pause)

    async def expire(self, before: int, limit: int) -> int:
        return int(await self._ask(*RUN, "expire", "", before, limit))

    async def keys(self, unwritten: bool = False) -> AsyncIterator[Key]:
        names: set[bytes] = set()  # a scan may return a name twice
        cursor = None
        # Leases first, or a session that is first written between the scans would be in neither.
        while unwritten and cursor != b"0":
            cursor, found = await self._ask(
                "SCAN", cursor or 0, "MATCH", "agent:lease:*", "COUNT", 500
            )
            names.update(name.removeprefix(b"agent:lease:") for name in found)
        cursor = None
        while cursor != b"0":
            cursor, found = await self._ask("ZSCAN", "agent:by-age", cursor or 0, "COUNT", 500)
            names.update(found[::2])
        for key in sorted(Key.from_stored(json.loads(name)) for name in names):
            yield key

    async def _ask(self, *command: str | bytes | int) -> Any:
        return (await self._pool.run(lambda redis: _send(redis, command)))[0]

    async def _ask_all(self, commands: Sequence[Sequence[Any]]) -> list[Any]:
        return await self._pool.run(lambda redis: _send(redis, *commands)) if commands else []

    async def _keep_sweeping(self) -> None:
        while True:
            await asyncio.sleep(SWEEP_SECONDS)
            with suppress(StoreUnavailableError):
                await self.sweep(BATCH_SECONDS)

    async def _connect(self) -> AbstractConnection:
        """If Redis forgets the script, a call fails, and its second try comes here."""
        redis = self._new_connection()
        try:
            await _send(redis, ("SCRIPT", "LOAD", SCRIPT))
        except BaseException:
            await _disconnect(redis)
            raise
        return redis


async def _send(redis: AbstractConnection, *commands: Sequence[Any]) -> list[Any]:
    await redis.send_packed_command(redis.pack_commands(commands))
    return [await redis.read_response() for _ in commands]


async def _disconnect(redis: AbstractConnection) -> None:
    await redis.disconnect(nowait=True)


def _name(key: Key) -> str:
    return json.dumps(key.stored, ensure_ascii=False, separators=(",", ":"))


def _marked(mark: Mark) -> str:
    return _name(Key(mark.user, mark.session_id))


def _sha1(data: bytes) -> str:
    return sha1(data, usedforsecurity=False).hexdigest()


def _hash(key: Key) -> str:
    return f"agent:session:{_name(key)}"


def _error(refusal: bytes) -> ApiError:
    return TurnCancelledError() if refusal == b"cancelled" else LeaseLostError()
