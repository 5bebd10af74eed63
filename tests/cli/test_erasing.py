"""`agent sessions delete` and `erase-user`, also beside a running server."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from app.server.core.errors import ApiError, TurnCancelledError
from app.server.sessions.formats import Head, digest, encode
from app.server.sessions.values import Values
from app.server.stores.agentcore.manifests import place_of
from app.server.stores.contract import MEMORY, Key
from tests.cli.exports import LINES, changed, remember, values_in
from tests.harness.stores import DURABLE_STORES, store_variables
from tests.stores.remembering import replica
from tests.stores.storage import (
    CLASSES,
    SHARED,
    agentcore_memory,
    eventually,
    opened,
    stored_bytes,
    with_store,
    write,
)


@pytest.mark.parametrize("kind", DURABLE_STORES)
def test_erasing_a_user_leaves_nothing_of_theirs(admin, kind):
    run = admin(kind)
    run.load(*(changed(LINES[0], user=user) for user in ("ana", "ana\x1f", "anabel")))
    for user in ("ana", "anabel"):
        remember(kind, run, user, "Likes tea")
    others = run("export", "--user", "anabel").stdout
    assert run("erase-user", "ana").stderr == "Erased 1 session and the user's memory.\n"
    assert run("export").stdout == others
    again = run("erase-user", "ana")
    assert (again.exit_code, "Nothing is stored" in again.output) == (1, True)
    run("erase-user", "anabel")
    assert stored_bytes(kind, run.variables) == 0


@pytest.mark.parametrize("moment", ["running", "about to commit"])
@pytest.mark.parametrize("kind", DURABLE_STORES)
async def test_erasing_a_user_stops_their_first_turn(admin, kind, moment, monkeypatch):
    monkeypatch.setattr("app.server.stores.agentcore.store.CHECK_SECONDS", 0.2)
    run = admin(kind)

    async def work(turn):
        turn.memory.put("Likes tea")
        erasing = ThreadPoolExecutor().submit(run, "erase-user", "ana")
        assert erasing.result().stderr == "Erased 1 session.\n"  # the server is held up meanwhile
        if moment == "running":
            await asyncio.Event().wait()

    async with replica(kind, run.variables) as server:
        with pytest.raises(ApiError) as caught:
            await server.turn(work)
    assert caught.value.code in ("cancelled", "lease_lost")
    assert stored_bytes(kind, run.variables) == 0


@pytest.mark.parametrize("first", ["runs", "waits"])
@pytest.mark.parametrize("kind", DURABLE_STORES)
async def test_erasing_a_user_stops_their_queued_turn(admin, kind, first, monkeypatch):
    """The turn ahead of it may be waiting for a slot, with nothing written."""
    monkeypatch.setattr("app.server.stores.agentcore.store.CHECK_SECONDS", 0.2)
    run, begun, finish, ran = admin(kind), asyncio.Event(), asyncio.Event(), []

    async def work(_):
        begun.set()
        await finish.wait()

    async def is_settled():
        keys = [key async for key in server.store.keys(unwritten=True) if key.user == "local"]
        if first == "runs" and kind in SHARED:  # until then they count as coming after the erase
            return len(await Values(server.store).get(Key("local", "a", "signals")) or ()) == 2
        return keys and (kind not in SHARED or len(keys) == 2)

    async with replica(kind, run.variables | {"AGENT_MAX_RUNNING_TURNS": "1"}) as server:
        running = asyncio.create_task(server.turn(work, "local" if first == "runs" else "ben", "a"))
        await begun.wait()
        queued = [server.start_in_background(ran.append, "a") for _ in range(2)]
        with suppress(TimeoutError):
            await asyncio.wait_for(eventually(is_settled), 10)
        await asyncio.to_thread(run, "erase-user", "local")
        if first == "waits":
            await asyncio.wait_for(asyncio.gather(queued[0].result(), return_exceptions=True), 10)
            finish.set()
        await asyncio.gather(running, *(t.result() for t in queued), return_exceptions=True)
    assert (ran, (await asyncio.to_thread(run, "export", "--user", "local")).stdout) == ([], "")


@pytest.mark.parametrize("times", [1, 3, 99])
@pytest.mark.parametrize("kind", DURABLE_STORES)
async def test_turns_during_an_erase_carry_nothing_over(admin, kind, times, monkeypatch):
    """Each comes at the last moment at which it can read the memory, and passes that on."""
    monkeypatch.setattr("app.server.cli.sessions.commands.ERASE_ROUNDS", 5, raising=False)
    run, loop, delete, seen = admin(kind), asyncio.get_running_loop(), CLASSES[kind].delete, []

    def copy(turn):
        turn.state["known"] = [item.text for item in turn.memory.items()]
        seen.append(turn.state["known"])

    async def after_a_turn(store, key):
        is_due = key.space == MEMORY or (seen and key.session_id == f"s{len(seen)}")
        if is_due and len(seen) < times:
            turn = server.turn(copy, session=f"s{len(seen) + 1}")
            await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(turn, loop))
        return await delete(store, key)

    async with replica(kind, run.variables) as server:
        await server.put("Likes tea")
        monkeypatch.setattr(CLASSES[kind], "delete", after_a_turn)
        result = await asyncio.to_thread(run, "erase-user", "ana")
    assert seen[0] == ["Likes tea"]
    if times == 99:
        assert (result.exit_code, "Revoke their access" in result.output) == (1, True)
    else:
        assert (result.exit_code, len(seen), stored_bytes(kind, run.variables)) == (0, times, 0)


@pytest.mark.parametrize("kind", SHARED)
async def test_a_turn_that_comes_just_after_a_delete_begins_the_session_anew(kind):
    begun, variables = asyncio.Event(), store_variables(kind)

    async def work(_):
        begun.set()
        await asyncio.Event().wait()

    async with replica(kind, variables) as one, replica(kind, variables) as other:
        deleted = one.start_in_background(work, "a")
        await begun.wait()
        await other.request("DELETE", "/sessions/a")
        assert (await one.start_in_background(lambda _: None, "a").result()).turn == 1
        assert deleted.outcome == "cancelled"


@pytest.mark.parametrize("kind", SHARED)
async def test_erasing_a_user_stops_a_turn_that_has_written_nothing(admin, kind):
    run = admin(kind)
    async with opened(kind, run.variables) as store:
        lease = await store.acquire(Key("ana", "chat"))
        assert (await asyncio.to_thread(run, "erase-user", "ana")).exit_code == 0
        with pytest.raises(TurnCancelledError):
            await store.renew(lease)


@pytest.mark.parametrize("command", [("delete", "chat"), ("erase-user", "local")])
async def test_erased_text_leaves_the_files_of_a_running_server(admin, command):
    run = admin()
    folder = Path(run.variables["AGENT_STORE_URL"].removeprefix("sqlite:///")).parent
    async with opened("sqlite", run.variables) as store:
        await write(store, Key("local", "chat"), put={"a": b"secret"})
        await asyncio.to_thread(run, *command)
        assert not any(b"secret" in file.read_bytes() for file in folder.iterdir())


@pytest.mark.parametrize("kind", DURABLE_STORES)
def test_a_delete_takes_the_session_out_of_pointers_as_they_are_stored(admin, kind):
    run = admin(kind)
    stored = {
        ("replays:own", "pointers"): {"replays": ["chat"]},
        ("replays:shared", "pointers"): {"replays": ["other", "chat"]},
        ("caresp_1", "pointers"): {"responses": ["chat", 1]},
        ("caresp_2", "pointers"): {"responses": ["other", 1]},
        ("refused", "pointers"): {"refused": [digest("Too long")]},
        (f"ag_ui:{digest('chat')}", "pointers"): {"ag_ui": ["1"]},
        ("chat", "signals"): {"title": "Mine"},
        ("chat", "sessions"): {},
    }

    async def fill(store):
        for name, notes in stored.items():
            await write(store, Key("local", *name), encode(Head(notes=notes)))

    with_store(kind, run.variables, fill)
    assert run("delete", "chat").exit_code == 0
    assert values_in(run("export")) == {
        "replays:shared": {"replays": ["other"]},
        "caresp_2": {"responses": ["other", 1]},
    }


def test_erasing_a_user_takes_what_is_damaged_or_half_deleted_on_agentcore(admin):
    run = admin("agentcore")
    memory = agentcore_memory(run.variables)
    memory.create(place_of(Key("ana", "damaged")), b"{", kind="manifest", sequence="1")
    memory.create(place_of(Key("ana", "half")).aside("parts"), b"text", kind="part")
    memory.create(place_of(Key("ana", "items", MEMORY)).aside("parts"), b"text", kind="part")
    run("erase-user", "ana")
    assert stored_bytes("agentcore", run.variables) == 0
