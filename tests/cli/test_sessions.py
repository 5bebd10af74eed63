"""`agent sessions`, in this process where that is enough, since a real one imports a framework."""

import asyncio
import json
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest
from typer.testing import CliRunner

from app.server.cli.sessions.archive import export_session, import_session
from app.server.cli.sessions.commands import commands
from app.server.core.errors import ApiError, StoreUnavailableError, TurnCancelledError
from app.server.core.memory import Item
from app.server.core.settings import Settings
from app.server.extras.memory.items import Entry, Limits
from app.server.extras.memory.storage import Storage
from app.server.sessions.formats import Head, decode, digest, encode
from app.server.sessions.values import StoredValue, Values
from app.server.stores.agentcore.manifests import place_of
from app.server.stores.contract import POINTERS, SIGNALS, Key, memory_key, shelf
from tests.harness import FRAMEWORKS, render
from tests.harness.stores import DURABLE_STORES, store_variables
from tests.stores.make_fixtures import FIRST, FIXTURES
from tests.stores.remembering import replica
from tests.stores.storage import (
    CLASSES,
    SHARED,
    agentcore_memory,
    environment,
    eventually,
    opened,
    stored_bytes,
    with_store,
    write,
)

LINES = [(FIXTURES / f"{name}.jsonl").read_text().strip() for name in sorted(FRAMEWORKS)]


def changed(line, **fields):
    return json.dumps(json.loads(line) | fields)


def value_line(user, name, space, value):
    """As format 2 exported it."""
    head = encode(Head(notes=value, updated_at=1))
    names = {"user": shelf(user, space), "session_id": name}
    return changed(LINES[0], **names, crc32=zlib.crc32(head), head=head.decode(), parts={})


def values_in(export):
    lines = map(json.loads, export.stdout.splitlines())
    return {line["session_id"]: decode(StoredValue, line["head"].encode()).notes for line in lines}


@pytest.fixture
def admin(monkeypatch, tmp_path):
    """`admin(kind)` gives the command, on an empty store."""
    monkeypatch.chdir(tmp_path)

    def on(kind="sqlite"):
        def run(*arguments):
            monkeypatch.setattr("app.server.project.store", CLASSES[kind], raising=False)
            with environment(run.variables):
                return CliRunner().invoke(commands, arguments, catch_exceptions=False)

        def load(*lines):
            (tmp_path / "in.jsonl").write_text("\n".join(lines), encoding="utf-8")
            return run("import", "in.jsonl")

        run.variables, run.load = store_variables(kind), load
        return run

    return on


def test_sessions_move_whole_through_every_store(admin):
    deltas = (FIXTURES / "format-2" / "strands.jsonl").read_text()
    lines = original = [*LINES, changed(deltas, user="b:é n", session_id='a/"b" ☕')]
    for kind in DURABLE_STORES:
        run = admin(kind)
        assert run.load(*lines).stderr == "7 imported\n"
        lines = run("export").stdout.splitlines()
        assert sorted(lines) == sorted(original)


@pytest.mark.parametrize("kind", DURABLE_STORES)
def test_list_show_and_delete(admin, kind):
    run = admin(kind)
    run.load(changed(LINES[0], session_id="chat"), changed(LINES[1], user="ben", session_id="chat"))
    rows = sorted(line.split("\t") for line in run("list").stdout.splitlines())
    assert [(*row[:3], row[4]) for row in rows] == [
        (u, "chat", "2", FIRST) for u in ("ben", "local")
    ]
    assert run("list", "--user", "ben").stdout.splitlines() == ["\t".join(rows[0])]
    assert json.loads(run("export", "--user", "ben").stdout)["user"] == "ben"
    shown = json.loads(run("show", "chat", "--user", "ben").stdout)
    assert (shown["messages"][0]["content"], len(shown["approvals"])) == (FIRST, 1)
    assert run("delete", "chat").exit_code == 0
    for command in ("show", "delete"):
        for session_id in ("chat", "\udcff"):
            missing = run(command, session_id)
            assert (missing.exit_code, "local has no session" in missing.output) == (1, True)
    assert run("delete", "chat", "--user", "ben").exit_code == 0
    assert stored_bytes(kind, run.variables) == 0


@pytest.mark.parametrize("kind", DURABLE_STORES)
def test_a_protocols_pointer_moves_with_its_user_and_is_not_listed(admin, kind):
    run, pointer = admin(kind), value_line("ana", "to", POINTERS, {"replays": ["chat"]})
    run.load(pointer, value_line("ana", "chat", SIGNALS, {"title": "Stale"}))
    assert values_in(run("export", "--user", "ana")) == {"to": {"replays": ["chat"]}}
    assert run("list").stdout == ""


@pytest.mark.parametrize("kind", DURABLE_STORES)
def test_an_imported_pointer_joins_the_one_that_is_there(admin, kind):
    def lines(session, turn):
        return [
            value_line("ana", "to", POINTERS, {"replays": [session]}),
            value_line("ana", "alias", POINTERS, {"responses": [session, turn]}),
            value_line("ana", "tokens", "counters", {session: turn}),
        ]

    run = admin(kind)
    run.load(*lines("twin", 2))
    assert run.load(*lines("chat", 1)).stderr == "1 imported, 2 already there\n"
    assert run.load(*lines("chat", 1)).stderr == "0 imported, 3 already there\n"
    assert values_in(run("export")) == {
        "to": {"replays": ["twin", "chat"]},
        "alias": {"responses": ["twin", 2]},
        "tokens": {"twin": 2},
    }


def remember(kind, run, user, *texts):
    """Returns the texts in the user's memory, after adding these."""

    async def work(store):
        storage = Storage(Settings(), Limits(), store)
        for text in texts:
            await storage.write(user, {text[:9]: Entry.of(Item(text[:9], text, 1, (), "", 1, 1))})
        return [entry.item.text for entry in await storage.read(user)]

    return with_store(kind, run.variables, work)


def test_memory_moves_with_the_sessions_through_every_store(admin):
    run, texts = admin(), ["long " * 10_000, "Tea ☕\u2028\n"]
    run.load(changed(LINES[0], user="ana"))
    remember("sqlite", run, "ana", *texts)
    for kind in DURABLE_STORES:
        lines, run = run("export", "--user", "ana").stdout.splitlines(), admin(kind)
        assert run.load(*lines).stderr == "2 imported\n"
        assert remember(kind, run, "ana") == texts
        assert len(run("list").stdout.splitlines()) == 1
    assert run.load(*lines).stderr == "0 imported, 2 already there\n"
    remember(kind, run, "ana", "newer")
    assert "ana has a different memory" in run.load(*lines).stderr
    assert remember(kind, run, "ana") == [*texts, "newer"]


def test_a_damaged_memory_is_named_in_an_export(admin):
    run = admin()
    with_store("sqlite", run.variables, lambda store: write(store, memory_key("ana")))
    result = run("export")
    assert (result.exit_code, "ana's memory: Its stored data is damaged" in result.stderr) == (
        1,
        True,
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


@pytest.mark.parametrize(
    ("kind", "first"),
    [*((kind, "runs") for kind in DURABLE_STORES), *((kind, "waits") for kind in SHARED)],
)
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
        return keys and (first == "runs" or len(keys) == 2)

    async with replica(kind, run.variables | {"AGENT_MAX_RUNNING_TURNS": "1"}) as server:
        running = asyncio.create_task(server.turn(work, "local" if first == "runs" else "ben", "a"))
        await begun.wait()
        queued = [server.start_in_background(ran.append, "a") for _ in range(2)]
        with suppress(TimeoutError):
            await asyncio.wait_for(eventually(is_settled), 10)
        await asyncio.to_thread(run, "erase-user", "local")
        if first == "waits":
            await asyncio.gather(queued[0].result(), return_exceptions=True)
            finish.set()
        await asyncio.gather(running, *(t.result() for t in queued), return_exceptions=True)
    assert (ran, (await asyncio.to_thread(run, "export", "--user", "local")).stdout) == ([], "")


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
    run("erase-user", "ana")
    assert stored_bytes("agentcore", run.variables) == 0


def test_a_bad_line_is_named_and_damages_nothing(admin):
    run = admin()
    bad = [
        LINES[1][:-40],
        LINES[1].replace("oat", "cat"),
        changed(LINES[1], parts={}),
        changed(LINES[1], parts=[1]),
        changed(LINES[1], format=2),
        changed(LINES[1], session_id=""),
        changed(LINES[1], user=["ana"]),
        changed(LINES[1], session_id=json.loads(LINES[0])["session_id"]),
        "[" * 100_000,
        "null",
    ]
    result = run.load(LINES[0], "", *bad, LINES[2], LINES[0])
    *problems, summary = result.stderr.splitlines()
    assert [line.split(":")[0] for line in problems] == [f"Line {n + 3}" for n in range(len(bad))]
    assert (result.exit_code, summary) == (1, f"2 imported, {len(bad)} failed, 1 already there")
    assert run("export").stdout.splitlines() == [LINES[0], LINES[2]]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_is_imported(admin, tmp_path, encoding):
    run = admin()
    (tmp_path / "my export.jsonl").write_bytes("\r\n".join([*LINES, " ", ""]).encode(encoding))
    assert run("import", "my export.jsonl").exit_code == 0
    assert run("export").stdout.splitlines() == LINES


def test_a_file_in_a_legacy_encoding_makes_no_session_with_a_mangled_id(admin, tmp_path):
    run = admin()
    line = LINES[0].replace('"user": "local"', '"user": "josé"')
    (tmp_path / "edited.jsonl").write_bytes(line.encode("cp1252"))
    assert run("import", "edited.jsonl").stderr.startswith("Line 1")
    assert run("list").stdout == ""


def test_an_export_overwrites_nothing_and_leaves_no_half_file(admin, tmp_path, monkeypatch):
    run, file = admin(), tmp_path / "out.jsonl"
    run.load(*LINES)
    assert run("export", "out.jsonl").stderr == "6 exported\n"
    assert "exists" in run("export", "out.jsonl").output
    assert file.read_text().splitlines() == LINES
    assert "No such file" in run("import", "missing.jsonl").output

    async def down(*_):
        raise StoreUnavailableError

    monkeypatch.setattr(CLASSES["sqlite"], "read", down)
    assert run("export", "half.jsonl").exit_code == 1
    assert not (tmp_path / "half.jsonl").exists()


def test_a_damaged_session_is_listed_and_does_not_stop_an_export(admin):
    run = admin()
    run.load(LINES[0])
    with_store("sqlite", run.variables, lambda store: write(store, Key("local", "a"), b"\xff"))
    sly = encode(Head(title="\x1b[2Jtitle"))
    with_store("sqlite", run.variables, lambda store: write(store, Key("ben", "b"), sly))
    titles = [line.split("\t")[4] for line in run("list").stdout.splitlines()]
    assert titles == ["[2Jtitle", "(unreadable)", FIRST]
    result = run("export", "--user", "local")
    assert (result.exit_code, result.stdout.splitlines()) == (1, LINES[:1])
    assert "local's session a" in result.stderr
    assert run("delete", "a").exit_code == 0


async def test_a_turn_during_an_export_does_not_tear_it(monkeypatch):
    key = Key("local", "moving")
    async with opened("sqlite", store_variables("sqlite")) as store:
        await write(store, key, encode(Head(turn=1)), put={"turn/1": b"one"})

        async def read_after_a_turn(*arguments):
            monkeypatch.undo()
            await write(store, key, encode(Head(turn=2)), put={"turn/2": b"\xff damaged"})
            return await store.read(*arguments)

        monkeypatch.setattr(store, "read", read_after_a_turn)
        line = await export_session(store, key)
        await store.delete(key)
        await import_session(store, line)
        assert await store.read(key, ["turn/2"]) == {"turn/2": b"\xff damaged"}


def test_the_real_command_works_in_a_pipe():
    project, variables = render("autogen", "sqlite"), store_variables("sqlite")
    done = project.run("sessions", "import", input="\n".join(LINES), **variables)
    assert (done.returncode, done.stderr) == (0, "6 imported\n")
    assert project.run("sessions", "export", **variables).stdout.splitlines() == LINES
