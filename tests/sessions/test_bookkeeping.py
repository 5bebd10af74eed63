"""Nothing is kept for a session or turn that is gone."""

import asyncio
import gc
import logging

import pytest

from app.server.core.errors import NoSessionError, TurnCancelledError
from app.server.stores.contract import Key
from tests.turns.in_process import keep_checkpoints, make_server, settle, start


async def live_objects():
    await settle()
    gc.collect()
    return len(gc.get_objects())


async def test_objects_do_not_grow_with_the_sessions_ever_seen(caplog):
    caplog.set_level(logging.CRITICAL, "app")
    server = make_server(cache_max_sessions=50)

    async def visit(sessions):
        for session in map(str, sessions):
            start(server, session, "refused", expect_turn=7)
            await start(server, session, "hi", idempotency=("key", "body")).result()
        return await live_objects()

    after_few, after_many = await visit(range(300)), await visit(range(300, 3300))
    assert len(server.cache) == 50
    assert after_many - after_few < 500


async def test_a_session_keeps_one_snapshot_unless_a_protocol_asks_for_more():
    server = make_server()

    async def snapshots_after(turns):
        for _ in range(turns):
            await start(server, "a", "hi").result()
        parts = server.cache.get(Key("ana", "a")).parts
        return sorted(int(name.split("/")[1]) for name in parts if name.startswith("snapshot"))

    assert await snapshots_after(5) == [5]
    keep_checkpoints(server, 3)
    assert await snapshots_after(5) == [7, 8, 9, 10]


async def test_a_turn_waits_for_the_disk_once():
    server, flushes = make_server(), []
    store, commit = server.store, server.store.commit
    store.shared = True  # so that it is told of the running turn

    def noting(lease, change, release):
        flushes.append(change.flush)
        return commit(lease, change, release=release)

    store.commit = noting
    await start(server, "a", "hi").result()
    assert flushes == [False, True]


async def test_a_read_that_races_with_a_delete_finds_nothing():
    server, key = make_server(), Key("ana", "a")
    await start(server, "a", "hi").result()
    reading = await server.sessions.read(key)
    await server.turns.delete(key)
    with pytest.raises(NoSessionError):
        await reading.conversation(1)


async def test_a_cancel_from_elsewhere_is_noted_although_a_reader_gets_the_lease_first():
    server, key = make_server(), Key("ana", "a")
    store, release = server.store, server.store.release
    await start(server, "a", "hi").result()

    async def to_a_reader(lease):
        store.release = release
        await release(lease)
        readers = await store.acquire(key)
        asyncio.get_running_loop().call_later(0.01, asyncio.ensure_future, release(readers))

    store.shared, store.release = True, to_a_reader
    server.agent.adapter.endings["slow"] = asyncio.Future()
    turn = start(server, "a", "slow")
    await settle()
    await store.cancel(key)
    with pytest.raises(TurnCancelledError):
        await turn.result()
    assert (await server.watcher.look(key)).head.last_error.code == "cancelled"
