"""`agent sessions`, in this process where that is enough, since a real one imports a framework."""

import json

import pytest

from app.server.cli.sessions.archive import export_session, import_session
from app.server.core.errors import StoreUnavailableError
from app.server.sessions.formats import Head, encode
from app.server.stores.contract import POINTERS, SIGNALS, Key, memory_key
from tests.cli.exports import LINES, changed, remember, value_line, values_in
from tests.harness import render
from tests.harness.stores import DURABLE_STORES, store_variables
from tests.stores.make_fixtures import FIRST, FIXTURES
from tests.stores.storage import (
    CLASSES,
    opened,
    stored_bytes,
    with_store,
    write,
)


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
