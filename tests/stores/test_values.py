"""What stores/contract.py promises of values, on every store."""

import asyncio
from contextlib import AsyncExitStack

import pytest

from app.server.core.settings import Settings
from app.server.sessions.formats import Head, decode, encode
from app.server.sessions.values import Values
from app.server.stores.cache import Cache
from app.server.stores.contract import POINTERS, SIGNALS, Key
from app.server.stores.memory.store import VALUES_PER_SESSION, MemoryStore
from app.server.turns.replicas import signals
from tests.harness.stores import DURABLE_STORES
from tests.stores.storage import CLASSES, SHARED, opened, stored_bytes, write

KEY = Key("ana", "tokens", "counters")


@pytest.fixture(params=CLASSES)
def kind(request):
    return request.param


@pytest.fixture
async def store(kind, variables):
    async with opened(kind, variables) as store:
        yield store


def add_one(value):
    return {"count": (value or {"count": 0})["count"] + 1}


@pytest.mark.parametrize("space", ["counters", POINTERS])
async def test_a_swap_needs_the_value_that_is_there(kind, variables, store, space):
    key = KEY._replace(space=space)
    assert not await store.swap(key, b"none", b"1", 1)
    assert not await store.swap(key, b"none", None, 1)
    assert await store.swap(key, None, b"long", 1)
    for old, new in ((None, b"2"), (b"other", b"2"), (b"other", None)):
        assert not await store.swap(key, old, new, 2)
    assert await store.swap(key, b"long", b"3", 3)
    assert await store.page("ana", 9, None, space) == [(3, "tokens", b"3")]
    assert await store.page("ana", 9, None) == []
    assert await store.swap(key, b"3", None, 4)
    assert (await store.head(key), await store.page("ana", 9, None, space)) == (None, [])
    assert kind == "memory" or stored_bytes(kind, variables) == 0


@pytest.mark.parametrize("space", ["counters", POINTERS])
async def test_no_update_is_lost_between_replicas(kind, variables, store, space):
    key = KEY._replace(space=space)
    async with AsyncExitStack() as stack:
        other = (
            store if kind == "memory" else await stack.enter_async_context(opened(kind, variables))
        )
        replicas = [Values(store), Values(other)]
        seen = await asyncio.gather(*(each.update(key, add_one) for each in replicas * 8))
    assert sorted(value["count"] for value in seen) == list(range(1, 17))


async def test_an_update_whose_reply_was_lost_counts_once(store):
    async def twice(*arguments, swap=store.swap):
        await swap(*arguments)
        return await swap(*arguments)

    store.swap = twice
    assert await Values(store).update(KEY, add_one) == await Values(store).get(KEY) == {"count": 1}


async def test_a_value_takes_no_lease_and_expires_by_its_last_write(store):
    store.acquire = pytest.fail
    fresh = KEY._replace(session_id="fresh")
    for key in (KEY, fresh):
        await store.swap(key, None, b"damaged", 1)
    assert await Values(store).update(fresh, add_one) == {"count": 1}
    assert await store.expire(2, 10) == 1
    assert [row.session_id for row in await store.page("ana", 9, None, "counters")] == ["fresh"]


@pytest.mark.parametrize("kind", DURABLE_STORES)
async def test_format_2_kept_values_in_heads_and_its_servers_read_ours(store):
    await write(store, key := KEY._replace(space=POINTERS), encode(Head(notes={"count": 4})))
    assert await Values(store).update(key, add_one) == {"count": 5}
    assert decode(Head, (await store.acquire(key)).head).notes == {"count": 5}


@pytest.mark.parametrize("kind", SHARED)
async def test_looking_for_signals_is_one_read(start):
    one, calls = await start(), []
    one.watch(lambda name, *_: asyncio.sleep(0, calls.append(name)))
    one.store.swap = pytest.fail
    assert await signals.take(one.server.sessions, Key("ana", "chat"), "join") == {}
    assert calls == ["head"]


async def test_the_memory_store_bounds_each_space_apart():
    store = MemoryStore(Settings(), Cache(2, 2**20))
    await write(store, session := Key("ana", "chat"))
    await store.swap(KEY, None, b"1", 1)
    for number in range(200):
        for space in (POINTERS, SIGNALS):
            await store.swap(Key("ana", str(number), space), None, b"1", 1)
    assert len(await store.page("ana", 999, None, POINTERS)) == 2 * VALUES_PER_SESSION
    assert await store.head(session) and await store.head(KEY)
