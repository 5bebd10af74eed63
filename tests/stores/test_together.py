"""SQLite's writes that wait together share one flush, and each keeps its own outcome."""

import asyncio
import threading
from contextlib import asynccontextmanager

import pytest

from app.server.core.errors import LeaseLostError, StoreUnavailableError, TurnCancelledError
from app.server.stores.contract import Change, Key
from tests.stores.storage import opened, sql

KEYS = [Key("ana", str(number)) for number in range(20)]


@pytest.fixture
def kind():
    return "sqlite"


@pytest.fixture
async def store(variables):
    async with opened("sqlite", variables) as store:
        yield store


@asynccontextmanager
async def busy(store):
    """Writes that begin in the block wait for its end."""
    free = threading.Event()
    waiting = asyncio.create_task(store._writer.run(lambda _: free.wait(60)))
    await asyncio.sleep(0)
    yield
    await asyncio.sleep(0)
    free.set()
    await waiting


async def commit_all(store, leases, flush=lambda number: True):
    async with busy(store):
        changes = [Change(b"h", 1, {"a": b"%d" % n}, flush=flush(n)) for n in range(len(leases))]
        commits = [store.commit(*each, release=True) for each in zip(leases, changes, strict=True)]
        outcomes = asyncio.gather(*commits, return_exceptions=True)
    return [type(each) for each in await outcomes]


async def saved(store):
    return [n for n, key in enumerate(KEYS) if await store.read(key, ["a"]) == {"a": b"%d" % n}]


async def test_one_flush_serves_all_and_comes_before_any_is_seen(store, variables):
    leases, seen = [await store.acquire(key) for key in KEYS], []

    def trace(statement):
        if statement == "COMMIT":
            seen.append(sql("sqlite", variables, "SELECT count(*) FROM agent_parts"))
        elif statement.startswith("PRAGMA synchronous"):
            seen.append(statement.split()[-1])

    store._writer._db.set_trace_callback(trace)
    await commit_all(store, leases, flush=lambda number: number == 7)
    assert seen == ["FULL", "0"]
    assert await saved(store) == list(range(20))


async def test_a_refused_write_takes_no_other_with_it(store):
    leases = [await store.acquire(key) for key in KEYS[:4]]
    await store.cancel(KEYS[1])
    await store.release(leases[2])
    assert await commit_all(store, leases) == [
        type(None),
        TurnCancelledError,
        LeaseLostError,
        type(None),
    ]
    assert await saved(store) == [0, 3]


async def test_a_write_that_fails_halfway_is_undone_alone(store, variables):
    leases = [await store.acquire(key) for key in KEYS[:3]]
    trigger = """CREATE TRIGGER t BEFORE UPDATE OF head ON agent_sessions WHEN new.session_id = '1'
        BEGIN SELECT raise(FAIL, 'no'); END"""
    sql("sqlite", variables, trigger)
    assert await commit_all(store, leases) == [type(None), StoreUnavailableError, type(None)]
    assert await saved(store) == [0, 2]


async def test_a_write_that_is_given_up_as_it_waits_is_not_made(store):
    async with busy(store):
        tasks = [asyncio.create_task(store.acquire(key)) for key in KEYS[:3]]
        await asyncio.sleep(0)
        tasks[1].cancel()
    assert await tasks[0] and await tasks[2] and await store.acquire(KEYS[1])


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
async def test_a_plain_turn_makes_three_calls(start, kind, monkeypatch):
    replica, calls = await start(), []
    replica.server.features.clear()
    await replica.turn(lambda _: None, session="a")
    store = replica.store
    for line in [store._pool] if kind == "postgres" else [store._reader, store._writer]:

        def counted(*arguments, run=line.run, urgent=False, **options):
            calls.extend([] if urgent else [run])  # renewals go by the clock
            return run(*arguments, urgent=urgent, **options)

        monkeypatch.setattr(line, "run", counted)
    await replica.turn(lambda _: None, session="a")
    assert len(calls) == 3
