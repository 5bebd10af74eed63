"""More calls than connections: they wait while the store answers, and not when it is down."""

import asyncio
import time
from contextlib import AsyncExitStack, closing

import pytest

from app.server.core.errors import StoreUnavailableError, TurnCancelledError
from app.server.core.settings import Settings
from app.server.sessions.repository import Sessions
from app.server.stores import pool
from app.server.stores.cache import Cache
from app.server.stores.contract import Key
from app.server.stores.sqlite import worker
from tests.harness import new_id
from tests.harness.stores import service, store_variables
from tests.stores.relay import Relay
from tests.stores.storage import SHARED, eventually, opened, sql, write

KEYS = [Key("ana", f"{number:03}") for number in range(512)]


@pytest.fixture
def short_limits(monkeypatch):
    for module in (pool, worker):
        monkeypatch.setattr(module, "WAIT_SECONDS", 1)


@pytest.mark.parametrize("kind", SHARED)
async def test_a_burst_outlasts_the_limit_of_a_call_in_a_busy_process(kind, short_limits):
    async def turn(key):
        await write(store, key)
        time.sleep(2.1 if key == KEYS[0] else 0.001)  # as when a framework first builds an agent

    async with opened(kind, store_variables(kind)) as store:
        if kind == "sqlite":  # a slow disk
            store._writer._db.set_trace_callback(
                lambda sql: "RETURNING" in sql and time.sleep(0.003)
            )
        await asyncio.gather(*map(turn, KEYS))
        assert [key async for key in store.keys()] == KEYS  # noqa: SIM118


@pytest.mark.parametrize("kind", SHARED)
async def test_renewals_go_ahead_of_a_burst(kind):
    async with opened(kind, variables := store_variables(kind), lease_seconds=600) as store:
        async with opened(kind, variables, lease_seconds=0.01) as frozen:
            lapsed = await asyncio.gather(*map(frozen.acquire, KEYS[:20]))
        await asyncio.sleep(0.02)
        await store.renew(lapsed[0])

        async def waiting(key):
            await store.acquire(key)
            await asyncio.sleep(0)
            time.sleep(0.001)

        burst = [asyncio.create_task(waiting(key._replace(user="ben"))) for key in KEYS]
        await asyncio.sleep(0)
        assert await store.renew_all(lapsed) == {}
        assert sum(task.done() for task in burst) < len(burst) - 50
        await asyncio.gather(*burst)
        assert not any([await store.acquire(lease.key) for lease in lapsed])


@pytest.mark.parametrize("kind", SHARED)
async def test_of_many_held_sessions_only_the_cancelled_one_is_told(kind):
    async with opened(kind, store_variables(kind)) as store, AsyncExitStack() as stack:
        sessions, told = Sessions(Settings(), store, Cache(10, 10)), []
        for key in KEYS[:20]:
            await stack.enter_async_context(
                sessions.hold(key, lambda error, key=key: told.append((key, type(error))))
            )
        await store.cancel(KEYS[7])
        await eventually(lambda: asyncio.sleep(0, told))
        assert told == [(KEYS[7], TurnCancelledError)]


@pytest.mark.parametrize("kind", ["postgres", "redis"])
async def test_a_store_that_stops_answering_fails_the_whole_line(kind, short_limits):
    with closing(Relay(service(kind).port)) as relay:
        async with opened(kind, relay.in_front_of(store_variables(kind))) as store:
            store._pool.connect_seconds = 0.5
            await asyncio.gather(*map(store.head, KEYS[:30]))
            relay.silence_connections()
            relay.mute = True
            errors = await asyncio.gather(*map(store.head, KEYS), return_exceptions=True)
            assert {type(error) for error in errors} == {StoreUnavailableError}
            assert relay.accepted < 100  # so they did not each wait for a connection in turn
            relay.mute, store._pool.connect_seconds = False, 30
            assert await asyncio.gather(*map(store.head, KEYS)) == [None] * len(KEYS)


async def test_a_burst_makes_do_with_the_connections_that_postgres_allows():
    variables, role = store_variables("postgres"), f"r{new_id()}"
    async with opened("postgres", variables):
        rule = "LOGIN PASSWORD 'few' CONNECTION LIMIT 3 IN ROLE agent"
        sql("postgres", variables, f"CREATE ROLE {role} {rule}")
    url = f"postgresql://{role}:few@{variables['AGENT_STORE_URL'].partition('@')[2]}"
    async with opened("postgres", {"AGENT_STORE_URL": url}) as store:
        assert all(await asyncio.gather(*map(store.acquire, KEYS)))


async def test_an_urgent_call_gets_the_next_connection_of_a_server_that_allows_no_more():
    async def connect():
        if not allowed:
            raise ConnectionRefusedError
        return allowed.pop()

    allowed = ["the only one"]
    connections = pool.Pool("test", 3, connect, lambda _: asyncio.sleep(0), (OSError,))

    async def busy():
        while True:
            await connections.run(lambda _: asyncio.sleep(0.005))

    ordinary = asyncio.create_task(busy())
    await asyncio.sleep(0)
    urgent = connections.run(lambda it: asyncio.sleep(0, it), urgent=True)
    assert await asyncio.wait_for(urgent, 30) == "the only one"
    ordinary.cancel()
