"""Sessions in Redis. Every write is an operation of sessions.lua."""

import asyncio
import json
import logging
import math
import re
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, ClassVar

from redis import RedisError, ResponseError
from redis.asyncio import BlockingConnectionPool, Redis

from app.server.errors import (
    LeaseLostError,
    StartupError,
    StoreUnavailableError,
    TurnCancelledError,
)
from app.server.settings import Settings
from app.server.stores.cache import Cache
from app.server.stores.contract import SESSIONS, Change, Key, Lease, Listed, shelf

logger = logging.getLogger(__name__)
SCHEMA = 1
POOL_SIZE = 20
WAIT_SECONDS = 4
# The client would take a stray / in a password, or a database that is no number, for localhost/0.
URL = re.compile(r"rediss?://([^/?#]*@)?[^@/?#:][^@/?#]*(/\d*)?(\?[^@#]*)?|unix://.+")
BAD_URL = (
    "Set AGENT_STORE_URL to redis://:password@host:6379/0 (rediss:// for TLS), with any / ? # or % "
    "in the password percent-encoded. .env.example has the URL for compose.yaml."
)


class RedisStore:
    durable: ClassVar[bool] = True
    shared: ClassVar[bool] = True

    def __init__(self, settings: Settings, cache: Cache[Any]) -> None:
        self._url = settings.store_url.get_secret_value().strip() if settings.store_url else ""
        self._lease_ms = math.ceil(settings.lease_seconds * 1000)

    async def open(self) -> None:
        if not URL.fullmatch(self._url):
            raise StartupError(BAD_URL)
        try:
            # A pool made this way never retries, so no commit is sent twice unawares.
            self._pool = BlockingConnectionPool.from_url(
                self._url, max_connections=POOL_SIZE, timeout=None, socket_timeout=None
            )
            self._redis = Redis.from_pool(self._pool)
            try:
                await asyncio.wait_for(self._check_server(), 2 * WAIT_SECONDS)
            except BaseException:
                await self.close()
                raise
        except (ValueError, TypeError):
            raise StartupError(BAD_URL) from None
        except (RedisError, OSError) as error:
            reason = str(error) or "it did not answer"
            raise StartupError(f"Cannot use Redis at AGENT_STORE_URL: {reason}") from None
        source = Path(__file__).with_name("sessions.lua").read_text(encoding="utf-8")
        self._script = self._redis.register_script(source)

    async def close(self) -> None:
        with suppress(RedisError, OSError):
            await self._redis.aclose()

    async def ping(self) -> None:
        await self._twice(self._redis.ping)

    async def acquire(self, key: Key) -> Lease | None:
        token = secrets.token_hex(16)
        granted = await self._run("acquire", _name(key), token, self._lease_ms)
        return Lease(key, token, granted[0]) if granted else None

    async def renew(self, lease: Lease) -> None:
        _check(await self._run("renew", _name(lease.key), lease.token, self._lease_ms))

    async def commit(self, lease: Lease, change: Change, *, release: bool) -> None:
        values: list[Any] = ["commit", _name(lease.key), lease.token, change.head]
        values += [change.updated_at, int(release), len(change.drop), *change.drop]
        values += chain.from_iterable(change.put.items())
        # Only the caller can tell whether a commit that got no answer has landed.
        _check(await self._once(lambda: self._script(args=values)))

    async def release(self, lease: Lease) -> None:
        await self._run("release", _name(lease.key), lease.token)

    async def cancel(self, key: Key) -> bool:
        return bool(await self._run("cancel", _name(key)))

    async def delete(self, key: Key) -> bool:
        return bool(await self._run("delete", _name(key)))

    async def head(self, key: Key) -> bytes | None:
        head: bytes | None = await self._twice(lambda: self._redis.hget(_hash(key), "head"))
        return head

    async def read(self, key: Key, names: Sequence[str]) -> dict[str, bytes]:
        fields = [f"part:{name}" for name in names]
        parts = await self._twice(lambda: self._redis.hmget(_hash(key), fields)) if names else []
        return {name: data for name, data in zip(names, parts, strict=True) if data is not None}

    async def page(
        self, user: str, limit: int, before: tuple[int, str] | None, space: str = SESSIONS
    ) -> list[Listed]:
        async def fetch() -> list[Listed]:
            rows: list[Listed] = []
            start = f"({before[0]:016} {before[1]}" if before else "+"
            while wanted := limit - len(rows):  # again only if a session went in between
                found: Any = await self._redis.zrevrangebylex(
                    f"agent:user:{shelf(user, space)}", start, "-", 0, wanted
                )
                entries = [entry.decode().split(" ", 1) for entry in found]
                heads = self._redis.pipeline(transaction=False)
                for _, session_id in entries:
                    heads.hget(_hash(Key(user, session_id, space)), "head")
                for (time, session_id), head in zip(entries, await heads.execute(), strict=True):
                    start = f"({time} {session_id}"
                    if head is not None:
                        rows.append(Listed(int(time), session_id, head))
                if len(found) < wanted:
                    break
            return rows

        rows: list[Listed] = await self._twice(fetch)
        return rows

    async def expire(self, before: int, limit: int) -> int:
        return int(await self._run("expire", "", before, limit))

    async def keys(self) -> AsyncIterator[Key]:
        names: set[bytes] = set()  # a scan may return a name twice
        cursor = None
        while cursor != 0:
            scan = partial(self._redis.zscan, "agent:by-age", cursor or 0, count=500)
            cursor, found = await self._twice(scan)
            names.update(name for name, _ in found)
        for key in sorted(Key.from_stored(json.loads(name)) for name in names):
            yield key

    async def _check_server(self) -> None:
        if await self._redis.get("agent:schema") is None:  # asking first, since it may be full
            await self._redis.set("agent:schema", SCHEMA, nx=True)
        if (version := int(await self._redis.get("agent:schema") or 0)) > SCHEMA:
            raise StartupError(f"Redis has schema {version}, from a newer server. Update this one.")
        info = {}
        with suppress(ResponseError):  # some hosts forbid the command
            info = await self._redis.info()
        if info.get("cluster_enabled"):
            raise StartupError("AGENT_STORE_URL names a Redis Cluster. Use a single primary.")
        if info.get("aof_enabled") == 0:
            logger.warning("Redis loses recent turns if it restarts. Set: appendonly yes")
        if info.get("maxmemory_policy", "").startswith("allkeys"):
            logger.warning("Redis erases sessions when full. Set: maxmemory-policy noeviction")

    async def _run(self, *arguments: str | int) -> Any:
        return await self._twice(lambda: self._script(args=arguments))

    async def _twice(self, work: Callable[[], Awaitable[Any]]) -> Any:
        """A pooled connection can die unnoticed, so one failure does not mean an outage."""
        with suppress(StoreUnavailableError):
            return await self._once(work)
        return await self._once(work)

    async def _once(self, work: Callable[[], Awaitable[Any]]) -> Any:
        try:
            async with asyncio.timeout(WAIT_SECONDS):
                return await work()
        except (RedisError, OSError) as error:
            logger.warning("Redis failed: %s", type(error).__name__)
            with suppress(RedisError, OSError):  # the idle ones probably died with it
                await self._pool.disconnect(inuse_connections=False)
            raise StoreUnavailableError from error


def _name(key: Key) -> str:
    return json.dumps(key.stored, ensure_ascii=False, separators=(",", ":"))


def _hash(key: Key) -> str:
    return f"agent:session:{_name(key)}"


def _check(refusal: bytes | None) -> None:
    if refusal:
        raise TurnCancelledError if refusal == b"cancelled" else LeaseLostError
