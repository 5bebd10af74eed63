"""Storage that hangs, is locked or is full, seen from this process."""

import asyncio
import os
import sqlite3
from contextlib import closing
from functools import partial

import pytest

from app.server.core.errors import StoreUnavailableError
from app.server.stores.contract import Change, Key
from tests.harness import wait_for
from tests.harness.stores import Redis, service, store_variables
from tests.stores.relay import Relay
from tests.stores.storage import opened, redis_client, sql, write

KEY = Key("ana", "chat")


@pytest.mark.parametrize("kind", ["postgres", "redis"])
async def test_pooled_connections_that_died_unnoticed_fail_no_call(kind):
    with closing(Relay(service(kind).port)) as relay:
        async with opened(kind, relay.in_front_of(store_variables(kind))) as store:
            await write(store, KEY)
            for fail in (relay.drop_connections, relay.silence_connections):
                await asyncio.gather(*(store.ping() for _ in range(8)))
                fail()
                assert await store.head(KEY) == b"head"
                await write(store, KEY)


@pytest.mark.parametrize("kind", ["postgres", "redis"])
async def test_a_lease_whose_grant_was_lost_is_not_left_blocking(kind):
    with closing(Relay(service(kind).port)) as relay:
        variables = relay.in_front_of(store_variables(kind))
        async with opened(kind, variables, lease_seconds=600) as store:
            await write(store, KEY)
            relay.lose_reply_to = b"unlucky"
            assert await store.acquire(Key("ana", "unlucky"))
            assert relay.lose_reply_to is None


async def test_a_locked_sqlite_file_holds_up_only_writes():
    variables = store_variables("sqlite")
    async with opened("sqlite", variables, lease_seconds=600) as store:
        await write(store, KEY)
        lease = await store.acquire(KEY)
        path = variables["AGENT_STORE_URL"].removeprefix("sqlite:///")
        with closing(sqlite3.connect(path)) as other:
            other.execute("BEGIN IMMEDIATE")
            # Were each to wait its own full time, they would outlast the test's limit.
            waiting = [store.acquire(Key("ben", str(number))) for number in range(200)]
            writes = asyncio.gather(*waiting, return_exceptions=True)
            await asyncio.sleep(0)
            await store.renew(lease)
            assert await store.head(KEY) == b"head"
            assert not writes.done()
            assert {type(error) for error in await writes} == {StoreUnavailableError}
        await store.commit(lease, Change(b"next", 2), release=True)


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
async def test_a_write_that_fails_midway_changes_nothing(kind):
    variables = store_variables(kind)
    async with opened(kind, variables) as store:
        await write(store, KEY, put={"old": b"1"})
        rule = "ALTER TABLE agent_parts ADD COLUMN rule integer CHECK (name <> 'refused')"
        if kind == "sqlite":
            rule = """CREATE TRIGGER rule BEFORE INSERT ON agent_parts WHEN new.name = 'refused'
                BEGIN SELECT raise(ABORT, 'refused'); END"""
        sql(kind, variables, rule)
        lease, put = await store.acquire(KEY), {"new": b"2", "refused": b"2"}
        with pytest.raises(StoreUnavailableError):
            await store.commit(lease, Change(b"next", 2, put, ["old"]), release=True)
        assert await store.head(KEY) == b"head"
        assert await store.read(KEY, ["old", *put]) == {"old": b"1"}
        await store.commit(lease, Change(b"next", 2, {"new": b"2"}), release=True)


async def test_a_full_redis_refuses_turns_and_still_deletes():
    server = Redis()
    variables = server.empty_store()
    async with opened("redis", variables) as store:
        await write(store, KEY, put={"old": b"1"})
        await write(store, Key("ana", "large"), put={"a": os.urandom(8_000_000)})
        lease = await store.acquire(KEY)
        with redis_client(variables) as client:
            client.config_set("maxmemory", "4mb")
        with pytest.raises(StoreUnavailableError):
            await store.commit(lease, Change(b"next", 2, {"new": b"2"}, ["old"]), release=True)
        assert await store.read(KEY, ["old", "new"]) == {"old": b"1"}
        with pytest.raises(StoreUnavailableError):
            await store.ping()
        async with opened("redis", variables) as admin:
            assert await admin.delete(Key("ana", "large"))
        with redis_client(variables) as client:  # it frees a large value in the background
            wait_for(lambda: client.info("memory")["used_memory"] < 3_500_000)
        await store.ping()
    server.remove()


async def test_a_read_only_postgres_is_not_ready():
    async with opened("postgres", store_variables("postgres")) as store:
        connect = store._pool.connect
        store._pool.connect = partial(
            connect, server_settings={"default_transaction_read_only": "on"}
        )
        assert await store.head(KEY) is None
        with pytest.raises(StoreUnavailableError):
            await store.ping()


async def test_redis_may_forget_the_script():
    async with opened("redis", variables := store_variables("redis")) as store:
        await write(store, KEY)
        with redis_client(variables) as client:
            client.script_flush()
        assert (await store.acquire(KEY)).head == b"head"


async def test_a_session_that_redis_evicted_does_not_cut_a_list_short():
    variables = store_variables("redis")
    async with opened("redis", variables) as store:
        for at, name in enumerate("abc"):
            await write(store, Key("ana", name), at=at)
        with redis_client(variables) as client:
            assert client.delete('agent:session:["ana","c"]')
        assert [row.session_id for row in await store.page("ana", 2, None)] == ["b", "a"]
