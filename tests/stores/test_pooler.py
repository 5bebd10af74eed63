"""PostgreSQL behind PgBouncer in transaction mode, where each statement may get another backend."""

import asyncio
from contextlib import AsyncExitStack
from itertools import islice

from app.server.core.settings import Settings
from app.server.stores.contract import Change, Key
from app.server.stores.postgres.store import PostgresStore
from tests.conformance.steps import history
from tests.harness import Call, Gate, new_id, render, say
from tests.harness.stores import store_variables
from tests.stores.storage import opened
from tests.stores.test_rejoining import joined


async def prepared(store):
    return (await store._rows("SELECT count(*) FROM pg_prepared_statements"))[0][0]


async def test_replicas_migrate_together_and_use_every_statement():
    async def use(store, key):
        for number in range(3):
            lease = await store.acquire(key)
            await store.renew(lease)
            await store.commit(lease, Change(b"head", 1, {"a": b"%d" % number}), release=True)
        assert await store.read(key, ["a"]) == {"a": b"2"}
        assert await store.page(key.user, 9, None) == [(1, "chat", b"head")]
        assert await store.rank(["cats"], ["a dog", "a cat"]) == [1]
        lease = await store.acquire(key)
        assert await store.cancel(key)
        assert await store.delete(key)
        await store.release(lease)

    variables = store_variables("pgbouncer")
    async with AsyncExitStack() as stack:
        stores = [
            PostgresStore(Settings(store_url=variables["AGENT_STORE_URL"]), None) for _ in range(4)
        ]
        await asyncio.gather(*(store.open() for store in stores))
        for store in stores:
            stack.push_async_callback(store.close)
        await asyncio.gather(*(use(stores[n % 4], Key(str(n), "chat")) for n in range(24)))
        assert await stores[0].expire(2, 100) == await prepared(stores[0]) == 0


async def test_statements_stay_prepared_with_no_pooler():
    async with opened("postgres", store_variables("postgres")) as store:
        assert await prepared(store) == 1


def test_turns_are_served_and_joined_from_another_replica(serve, model):
    a = serve(render("autogen", "postgres"), **store_variables("pgbouncer"))
    b, sessions = serve(a.project, **a.variables), [new_id() for _ in range(12)]
    for number, server in enumerate((a, b, a), 1):
        replies = [server.post_later(f"Turn {number}", session) for session in sessions]
        assert [reply.result().json().get("turn") for reply in replies] == [number] * 12
    prompt = model.script(
        say("One two. ", Call("add_note", {"text": "a"})), gate := Gate(), "Three."
    )
    assert a.post(prompt, sessions[0], background=True).status_code == 202
    gate.wait()
    with joined(b, sessions[0]) as frames:
        assert [frame for _, frame in islice(frames, 2)] == ["One ", "two. "]
        gate.open()
        assert list(frames)[-1][1]["result"] == "One two. Three."
    assert history(b, model, sessions[0]) == ["Turn 1", "Turn 2", "Turn 3", prompt]
