"""What stores/contract.py promises, on every store."""

import asyncio
import os
import time
from contextlib import suppress

import pytest

from app.server.core.errors import LeaseLostError, TurnCancelledError
from app.server.stores.contract import POINTERS, SESSIONS, Change, Key
from tests.harness.stores import DURABLE_STORES, store_variables
from tests.stores.storage import CLASSES, SHARED, eventually, opened, stored_bytes, write

KEY = Key("ana", "chat")
durable = pytest.mark.parametrize("kind", DURABLE_STORES)
shared = pytest.mark.parametrize("kind", SHARED)


@pytest.fixture(params=CLASSES)
def kind(request):
    return request.param


@pytest.fixture
def variables(kind):
    return store_variables(kind)


@pytest.fixture
async def store(kind, variables):
    async with opened(kind, variables, lease_seconds=600) as store:
        yield store


@pytest.fixture
async def lapsed(kind, variables, store):
    """A lease on a written session, held by a process that has stopped renewing it."""
    await write(store, KEY, b"old", put={"a": b"1"})
    async with opened(kind, variables, lease_seconds=0.01) as frozen:
        lease = await frozen.acquire(KEY)
        await asyncio.sleep(0.05)
        yield frozen, lease


async def test_an_empty_store(store):
    await store.ping()
    assert await store.head(KEY) is None
    assert await store.read(KEY, ["a"]) == await store.read(KEY, []) == {}
    assert await store.page("ana", 10, None) == []
    assert not await store.cancel(KEY)
    assert not await store.delete(KEY)
    assert await store.expire(2**52, 10) == 0


async def test_a_commit_puts_replaces_and_drops(store):
    every_byte = bytes(range(256))
    await write(store, KEY, put={"keep": every_byte, "swap": b"1", "drop": b"1", "both": b"1"})
    put = {"swap": b"2", "both": b"2", "empty": b"", "blank": b" " * 600 + b"\t1"}
    await write(store, KEY, every_byte, 2, put, drop=["drop", "both", "unknown"])
    assert await store.head(KEY) == (await store.acquire(KEY)).head == every_byte
    assert await store.read(KEY, ["keep", "drop", "unknown", *put]) == {"keep": every_byte, **put}


async def test_a_part_larger_than_any_one_message(store):
    data = os.urandom(11_000_000)
    await write(store, KEY, put={"large": data})
    assert (await store.read(KEY, ["large"]))["large"] == data


async def test_thousands_of_parts(kind, store):
    parts = {f"turn/{n}": b"%d" % n for n in range(130 if kind == "agentcore" else 9000)}
    await write(store, KEY, put=parts)
    assert await store.read(KEY, [f"turn/{n}" for n in range(40_000)]) == parts
    assert await store.delete(KEY)


async def test_keys_are_compared_exactly(store):
    ids = ["a", "A", "a ", "é", "e\u0301", "%", "*", "1", "01", "a'b", "\\", "{a}", "𐍈" * 256]
    keys = [Key("ana", session_id) for session_id in ids] + [Key("Ana", "a"), Key(ids[-1], ids[-1])]
    for joint in (":", "/", " ", '","'):
        keys += [Key(f"a{joint}b", "c"), Key("a", f"b{joint}c")]
    for key in keys:
        await write(store, key, repr(key).encode(), put={"part": repr(key).encode()})
    assert {row.session_id for row in await store.page("ana", 99, None)} == set(ids)
    for key in keys:
        assert (
            await store.head(key) == (await store.read(key, ["part"]))["part"] == repr(key).encode()
        )
        assert await store.delete(key)
        assert key.session_id not in {
            row.session_id for row in await store.page(key.user, 99, None)
        }


async def test_spaces_are_apart(kind, store):
    keys = [KEY._replace(space=space) for space in (SESSIONS, POINTERS, "other")]
    for key in keys:
        await write(store, key, key.space.encode())
    if kind != "memory":
        assert {key async for key in store.keys()} == set(keys)  # noqa: SIM118
    for key in keys:
        assert [row.head for row in await store.page("ana", 9, None, key.space)] == [
            key.space.encode()
        ]
        assert await store.delete(key)


async def test_a_session_has_one_holder(store):
    leases = await asyncio.gather(*(store.acquire(KEY) for _ in range(20)))
    [lease] = filter(None, leases)
    assert lease.head is None
    assert await store.acquire(Key("ben", "chat"))
    await store.commit(lease, Change(b"kept", 1), release=False)
    assert await store.acquire(KEY) is None
    await store.release(lease)
    assert (await store.acquire(KEY)).head == b"kept"


async def test_an_ended_lease_can_do_nothing(store):
    ended = await store.acquire(KEY)
    await store.commit(ended, Change(b"first", 1), release=True)
    with pytest.raises(LeaseLostError):
        await store.renew(ended)
    current = await store.acquire(KEY)
    with pytest.raises(LeaseLostError):
        await store.commit(ended, Change(b"late", 2, {"late": b"1"}), release=True)
    await store.release(ended)
    await store.renew(current)
    assert (await store.head(KEY), await store.read(KEY, ["late"])) == (b"first", {})


async def test_a_repeated_commit_changes_nothing(store):
    await write(store, KEY, put={"old": b"1"})
    lease, change = await store.acquire(KEY), Change(b"new", 2, {"new": b"2"}, ["old"])
    for release in (False, False, True):
        await store.commit(lease, change, release=release)
    assert await store.read(KEY, ["old", "new"]) == {"new": b"2"}
    assert await store.page("ana", 10, None) == [(2, "chat", b"new")]


async def test_cancel_stops_one_lease(store):
    await write(store, KEY, b"old")
    assert not await store.cancel(KEY)
    lease = await store.acquire(KEY)
    assert await store.cancel(KEY)
    with pytest.raises(TurnCancelledError):
        await store.renew(lease)
    with pytest.raises(TurnCancelledError):
        await store.commit(lease, Change(b"new", 2, {"a": b"1"}), release=True)
    assert (await store.head(KEY), await store.read(KEY, ["a"])) == (b"old", {})
    await store.release(lease)
    await store.renew(await store.acquire(KEY))


async def test_a_holder_cannot_bring_back_a_deleted_session(store):
    await write(store, KEY, put={"a": b"1"})
    lease = await store.acquire(KEY)
    assert await store.delete(KEY)
    with pytest.raises(TurnCancelledError):
        await store.commit(lease, Change(b"new", 2), release=True)
    assert await store.head(KEY) is None
    assert await store.page("ana", 10, None) == []
    await store.release(lease)
    await write(store, KEY)
    assert await store.read(KEY, ["a"]) == {}


async def test_a_delete_that_races_a_commit_wins_and_frees_the_session(store):
    async def finish(lease):
        with suppress(TurnCancelledError):
            await store.commit(lease, Change(b"head", 1, {"a": b"1"}), release=True)
        await store.release(lease)

    for number in range(20):
        lease = await store.acquire(KEY)
        assert lease.head is None
        racers = [finish(lease), store.delete(KEY)]
        await asyncio.gather(*racers[:: 1 if number % 2 else -1])
        assert await store.read(KEY, ["a"]) == {}


async def test_pages_fall_by_time_then_id(store):
    now = time.time_ns() // 1000
    rows = [(now + at, name, b"head") for at in (0, 1) for name in (f"B{at}", f"a {at}", f"é{at}")]
    rows.append((999, "old", b"head"))
    for at, session_id, head in rows:
        await write(store, Key("ana", session_id), b"earlier", at - 5)
        await write(store, Key("ana", session_id), head, at)
    await write(store, Key("ben", "other"), at=now)
    await store.acquire(Key("ana", "unwritten"))
    pages, before = [], None
    while page := await store.page("ana", 2, before):
        pages.append(page)
        before = page[-1][:2]
    rows.sort(reverse=True)
    assert pages == [rows[0:2], rows[2:4], rows[4:6], rows[6:]]


async def test_expiry_takes_idle_sessions_in_batches(store):
    held, fresh = Key("ana", "held"), Key("ana", "fresh")
    await write(store, held, at=1)
    await write(store, fresh, at=100)
    for number in range(5):
        await write(store, Key(f"user{number}", "idle"), at=99, put={"a": b"1"})
    await store.acquire(held)
    assert [await store.expire(100, 2) for _ in range(4)] == [2, 2, 1, 0]
    assert await store.read(Key("user0", "idle"), ["a"]) == {}
    assert [row.session_id for row in await store.page("ana", 10, None)] == ["fresh", "held"]


async def test_a_commit_cancelled_midway_is_whole_or_absent(store):
    await write(store, KEY, b"start", put={"a": b"start", "b": b"start"})
    for number in range(15):
        lease, value = await store.acquire(KEY), b"%d" % number
        change = Change(value, number + 2, {"a": value, "b": value})
        commit = asyncio.create_task(store.commit(lease, change, release=True))
        for _ in range(number):
            await asyncio.sleep(0)
        commit.cancel()
        await asyncio.wait([commit])
        await store.release(lease)
        head = await store.head(KEY)
        assert await store.read(KEY, ["a", "b"]) == {"a": head, "b": head}


@durable
async def test_sessions_outlive_the_process(kind, variables, store):
    keys = [Key(user, name) for user in ("ana", "ben") for name in ("a", "b")]
    for key in keys:
        await write(store, key, put={"a": b"1"})
    await store.acquire(Key("ana", "unwritten"))
    async with opened(kind, variables) as later:
        assert sorted([key async for key in later.keys()]) == keys  # noqa: SIM118
        assert await later.read(keys[0], ["a"]) == {"a": b"1"}


@durable
async def test_what_is_dropped_deleted_or_expired_leaves_no_trace(kind, variables, store):
    await store.release(await store.acquire(KEY))
    assert stored_bytes(kind, variables) == 0
    await write(store, KEY, put={"large": os.urandom(50_000), "small": b"1"})
    assert stored_bytes(kind, variables) > 50_000
    await write(store, KEY, b"next", 2, drop=["large"])
    assert 0 < stored_bytes(kind, variables) < 1000
    await write(store, Key("ben", "idle"), put={"a": b"1"})
    await store.delete(KEY)
    await store.expire(2, 10)
    assert stored_bytes(kind, variables) == 0


@shared
async def test_a_lapsed_lease_is_fenced_once_it_is_taken(store, lapsed):
    frozen, lease = lapsed
    assert not await store.cancel(KEY)
    await write(store, KEY, b"later", 2)
    with pytest.raises(LeaseLostError):
        await frozen.renew(lease)
    with pytest.raises(LeaseLostError):
        await frozen.commit(lease, Change(b"stale", 3, {"a": b"stale"}), release=True)
    assert (await store.head(KEY), await store.read(KEY, ["a"])) == (b"later", {"a": b"1"})


@shared
async def test_a_lapsed_lease_that_nobody_took_still_commits(store, lapsed):
    frozen, lease = lapsed
    await frozen.commit(lease, Change(b"slow", 2), release=True)
    assert await store.head(KEY) == b"slow"


@shared
@pytest.mark.parametrize("how", ["delete", "expire"])
async def test_a_lapsed_lease_cannot_bring_back_an_erased_session(store, lapsed, how):
    frozen, lease = lapsed
    assert await (store.delete(KEY) if how == "delete" else store.expire(2, 10))
    with pytest.raises(LeaseLostError):
        await frozen.commit(lease, Change(b"stale", 2), release=True)


@shared
async def test_renewing_extends_a_lease(store, lapsed):
    _, lease = lapsed
    await store.renew(lease)  # by this store's far longer lease time
    assert await store.acquire(KEY) is None


@shared
async def test_a_dead_holders_cancel_mark_ends_with_its_lease(kind, variables, store):
    async with opened(kind, variables, lease_seconds=0.2) as dead:

        async def cancelled():
            return await dead.acquire(KEY) and await store.cancel(KEY)

        await eventually(cancelled)
    await write(store, KEY, b"next")
    assert await store.head(KEY) == b"next"


@shared
async def test_512_sessions_can_be_held_at_once(store):
    keys = [Key("ana", f"{number:03}") for number in range(512)]
    leases = await asyncio.gather(*map(store.acquire, keys))
    await asyncio.gather(*map(store.renew, leases))
    await asyncio.gather(*(store.commit(lease, Change(b"h", 1), release=True) for lease in leases))
    assert [key async for key in store.keys()] == keys  # noqa: SIM118
