"""Stores opened in this process, and a look at what they really hold."""

import asyncio
import os
import sqlite3
from contextlib import asynccontextmanager, closing
from unittest import mock

import redis

from app.server.core.settings import Settings
from app.server.stores.agentcore.memory import Memory, Place
from app.server.stores.agentcore.store import AgentCoreStore
from app.server.stores.cache import Cache
from app.server.stores.contract import Change
from app.server.stores.memory.store import MemoryStore
from app.server.stores.postgres.store import PostgresStore
from app.server.stores.redis.store import RedisStore
from app.server.stores.sqlite.search import SearchingSqliteStore
from tests.harness.projects import clean_environment
from tests.harness.stores import service

CLASSES = {
    "memory": MemoryStore,
    "sqlite": SearchingSqliteStore,
    "postgres": PostgresStore,
    "redis": RedisStore,
    "agentcore": AgentCoreStore,
}
SHARED = ["sqlite", "postgres", "redis"]
"""The stores that several processes can serve a session from."""


def environment(variables):
    return mock.patch.dict(os.environ, clean_environment(**variables), clear=True)


@asynccontextmanager
async def opened(kind, variables, **settings):
    with environment(variables):
        store = CLASSES[kind](Settings(**settings), Cache(10_000, 2**30))
        await store.open()
    try:
        yield store
    finally:
        await store.close()


def with_store(kind, variables, work):
    """The result of `await work(store)`, for a test that is not async."""

    async def main():
        async with opened(kind, variables) as store:
            return await work(store)

    return asyncio.run(main())


async def write(store, key, head=b"head", at=1, put=None, drop=()):
    lease = await eventually(lambda: store.acquire(key))
    await store.commit(lease, Change(head, at, put or {}, drop), release=True)


async def eventually(attempt):
    async with asyncio.timeout(60):
        while not (result := await attempt()):
            await asyncio.sleep(0.02)
    return result


def sql(kind, variables, statement):
    """The first value that a statement returns, as text."""
    url = variables["AGENT_STORE_URL"]
    if kind == "postgres":
        return service(kind).sql(statement, url)
    with closing(sqlite3.connect(url.removeprefix("sqlite:///"), timeout=30)) as db, db:
        rows = db.execute(statement).fetchall()
    return str(rows[0][0]) if rows else ""


def redis_client(variables):
    return redis.Redis.from_url(variables["AGENT_STORE_URL"])


def stored_bytes(kind, variables):
    """All that the storage holds for sessions, leftovers included. 0 means no trace."""
    if kind == "redis":
        with redis_client(variables) as client:
            names = set(client.keys()) - {b"agent:schema"}
            hashes = [name for name in names if client.type(name) == b"hash"]
            return len(names) + sum(len(value) for name in hashes for value in client.hvals(name))
    if kind == "agentcore":
        memory = agentcore_memory(variables)
        places = [
            Place(actor, session["sessionId"])
            for actor in memory.actors()
            for session in memory._pages("list_sessions", "sessionSummaries", actorId=actor)
        ]
        events = [event for place in places for event in memory.events(place, payloads=True)]
        return sum(len(item["blob"]) for event in events for item in event["payload"]) * 3 // 4
    sizes = """SELECT 1 + coalesce(length(head), 0) AS size FROM agent_sessions
        UNION ALL SELECT 1 + length(data) FROM agent_parts"""
    if kind == "sqlite":  # without the padding
        for column in ("head", "data"):
            sizes = sizes.replace(f"length({column})", f"length({column}) - instr({column}, x'09')")
    return int(sql(kind, variables, f"SELECT coalesce(sum(size), 0) FROM ({sizes}) AS sizes"))


def agentcore_memory(variables):
    with environment(variables):
        return Memory(variables["AGENT_STORE_URL"].removeprefix("agentcore://"), "us-east-1")
