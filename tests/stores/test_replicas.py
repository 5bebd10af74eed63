"""Real server processes on one store: races, frozen and killed replicas, and outages."""

import secrets
import shutil
import signal
import sqlite3
from contextlib import ExitStack, closing
from pathlib import Path
from types import SimpleNamespace

import httpx2
import psutil
import pytest

from app.server.cli.sessions.archive import export_session, import_session
from app.server.sessions.formats import Head, decode, encode
from app.server.stores.contract import Key
from app.server.stores.postgres.store import POOL_SIZE
from tests.conformance.steps import answers, history, notes, runs, use
from tests.harness import Call, Gate, error_code, new_id, render, wait_for
from tests.harness.stores import DURABLE_STORES, PASSWORD, Postgres, Redis, store_variables
from tests.stores.relay import Relay
from tests.stores.storage import SHARED, stored_bytes, with_store, write

FRAMEWORK = {"sqlite": "strands", "postgres": "strands", "redis": "maf", "agentcore": "autogen"}
OWN_SERVER = {"postgres": Postgres, "redis": Redis}


@pytest.fixture(
    scope="module",
    params=[
        pytest.param(kind, marks=pytest.mark.xdist_group(f"replicas-{kind}"))
        for kind in DURABLE_STORES
    ],
)
def site(request, serve_module):
    """Replicas `a` and `b`. Where the store is a server, `a` reaches it through a relay."""
    kind = request.param
    project = render(FRAMEWORK[kind], kind).with_agent("probe")
    shutil.copy(Path(__file__).with_name("halting.py"), project.path / "app")
    with (project.path / "app" / "main.py").open("a") as main:
        main.write("from app import halting\n")
    site = SimpleNamespace(kind=kind, project=project)
    with ExitStack() as stack:
        if kind in OWN_SERVER:
            site.service = OWN_SERVER[kind]()
            stack.callback(site.service.remove)
            site.relay = stack.enter_context(closing(Relay(site.service.port)))
            site.variables = site.service.empty_store()
            relayed = site.relay.in_front_of(site.variables)
        else:
            site.variables = relayed = store_variables(kind)
        site.a = serve_module(project, **relayed, AGENT_LEASE_SECONDS=120)
        site.b = site.a  # AgentCore is for one process
        if kind in SHARED:
            site.b = serve_module(project, **site.variables, AGENT_LEASE_SECONDS=120)
        stack.callback(site.a.kill)
        stack.callback(site.b.kill)
        yield site


def only(*kinds):
    """Narrows a test to some stores, keeping the module's servers."""
    return pytest.mark.stores(*kinds)


@pytest.fixture
def session():
    return new_id()


def held_turn(server, model, session, *steps):
    """Start a turn and wait until its model call is being held."""
    gate = Gate()
    prompt = model.script(*steps, gate)
    reply = server.post_later(prompt, session)
    gate.wait()
    return SimpleNamespace(prompt=prompt, reply=reply, gate=gate)


@only(*SHARED)
def test_racing_replicas_take_turns(site, model, session):
    prompts = [model.script(Call("count", {})) for _ in range(12)]
    racing = [(site.a, site.b)[n % 2].post_later(text, session) for n, text in enumerate(prompts)]
    replies = [future.result().json() for future in racing]
    assert sorted(reply["turn"] for reply in replies) == list(range(1, 13))
    assert all(reply["tool_calls"][0]["result"] == f"count={reply['turn']}" for reply in replies)
    in_order = sorted(prompts, key=lambda prompt: replies[prompts.index(prompt)]["turn"])
    assert history(site.a, model, session) == in_order


@only(*SHARED)
def test_a_retry_sent_to_another_replica_runs_nothing(site, model, session):
    prompt, key = model.script(), {"Idempotency-Key": "once"}
    racing = [server.post_later(prompt, session, key) for server in (site.a, site.b)]
    assert [future.result().json()["turn"] for future in racing] == [1, 1]
    assert len(model.asked(prompt)) == 1


@only(*SHARED)
def test_racing_answers_run_the_tool_once(site, model, session, tmp_path):
    paused = site.a.ask(model.script(Call("spend", {"path": str(tmp_path / "spent")})), session)
    racing = [s.post_later(None, session, approvals=answers(paused)) for s in (site.a, site.b) * 2]
    won, *lost = sorted((future.result() for future in racing), key=lambda r: r.status_code)
    assert won.json()["status"] == "completed"
    assert [error_code(response) for response in lost] == [(409, "approval_used")] * 3
    assert runs(tmp_path / "spent") == 1


@only(*SHARED)
def test_another_replica_can_cancel(site, model, session):
    site.a.ask("first", session)
    turn = held_turn(site.a, model, session, Call("add_note", {"text": "undone"}))
    assert site.b.cancel(session).json()["cancelled"]
    assert error_code(turn.reply.result()) == (409, "cancelled")
    turn.gate.open()
    assert not site.b.cancel(session).json()["cancelled"]
    assert history(site.b, model, session) == ["first"]
    assert notes(site.a, model, session) == []


@only(*SHARED)
def test_another_replica_can_delete_under_a_running_turn(site, model, session):
    before = stored_bytes(site.kind, site.variables)
    site.a.ask("first", session, {"Idempotency-Key": "kept"})
    turn = held_turn(site.a, model, session)
    assert site.b.session(session, "DELETE").status_code == 204
    turn.gate.open()
    assert error_code(turn.reply.result()) == (409, "cancelled")
    assert error_code(site.a.session(session)) == (404, "not_found")
    assert stored_bytes(site.kind, site.variables) == before


@only(*SHARED)
def test_a_cached_snapshot_is_not_served_for_a_recreated_session(site, model, session):
    site.a.ask("old", session)
    site.b.session(session, "DELETE")
    site.b.ask("new", session)
    assert history(site.a, model, session) == ["new"]


@only(*SHARED)
def test_a_cached_snapshot_is_not_served_for_a_restored_session(site, model, session):
    site.a.ask("first", session)
    key = Key("local", session)
    backup = with_store(site.kind, site.variables, lambda store: export_session(store, key))
    site.a.ask("lost", session)
    site.b.session(session, "DELETE")
    with_store(site.kind, site.variables, lambda store: import_session(store, backup))
    site.b.ask("second", session)
    assert history(site.a, model, session) == ["first", "second"]


def test_a_damaged_snapshot_fails_its_session_alone(site, model, session):
    other, key = new_id(), Key("local", session)
    site.a.ask("first", session)
    site.a.ask("other", other)

    async def damage(store):
        # As a later write by another process, or the replica would answer from its cache.
        head = decode(Head, await store.head(key))
        head.updated_at += 1
        await write(store, key, encode(head), head.updated_at, {"snapshot/1": b"\xff damaged"})
        return await export_session(store, key)

    damaged = with_store(site.kind, site.variables, damage)
    assert error_code(site.a.post(prompt := model.script(), session)) == (500, "session_corrupt")
    assert not model.asked(prompt)
    assert history(site.a, model, other) == ["other"]
    assert site.a.session(session).json()["messages"][0]["content"] == "first"
    assert with_store(site.kind, site.variables, lambda s: export_session(s, key)) == damaged
    assert site.a.session(session, "DELETE").status_code == 204
    assert history(site.a, model, session) == []


def test_stored_bytes_grow_linearly(site, session):
    for _ in range(10 * (site.kind == "agentcore")):  # its ten checkpoints are whole snapshots
        site.a.ask(secrets.token_hex(2000), session)
    sizes = [stored_bytes(site.kind, site.variables)]
    for _ in range(2):
        for _ in range(10):
            site.a.ask(secrets.token_hex(2000), session)
        sizes.append(stored_bytes(site.kind, site.variables))
    first, second = sizes[1] - sizes[0], sizes[2] - sizes[1]
    assert 40_000 < second < 1.1 * first  # every snapshot kept would make it 1.6 times or more


def test_kill_9_loses_no_acknowledged_turn_and_doubles_none(site, model, serve, tmp_path):
    victim = serve(site.project, **site.variables, AGENT_LEASE_SECONDS=1)
    marks, key = tmp_path / "marks", {"Idempotency-Key": "second"}
    sessions = [new_id(), new_id(), f"before:{marks}/before", f"after:{marks}/after"]
    in_tool, in_model, before, after = sessions
    for session in sessions:
        victim.ask("first", session)
    marks.mkdir()
    victim.post_later(model.script(Call("block", {"path": str(marks / "tool")})), in_tool)
    turn = held_turn(victim, model, in_model, Call("add_note", {"text": "undone"}))
    victim.post_later("second", before, key)
    victim.post_later("second", after, key)
    wait_for(lambda: len(list(marks.iterdir())) == 3)
    victim.kill()
    shutil.rmtree(marks)
    turn.gate.open()
    with pytest.raises(httpx2.TransportError):
        turn.reply.result()
    assert history(site.b, model, in_tool) == history(site.b, model, in_model) == ["first"]
    assert notes(site.b, model, in_model) == []
    for session, saved in ((before, 1), (after, 2)):
        assert site.b.session(session).json()["turn"] == saved
        assert site.b.ask("second", session, key)["turn"] == 2
        assert history(site.b, model, session) == ["first", "second"]


@only(*SHARED)
def test_a_frozen_replica_neither_overwrites_nor_acknowledges(site, model, serve, session):
    frozen = serve(site.project, **site.variables, AGENT_LEASE_SECONDS=1)
    frozen.ask("first", session)
    turn = held_turn(frozen, model, session)
    freeze(frozen, site)
    turn.gate.open()
    assert site.b.ask("later", session)["turn"] == 2
    frozen.process.send_signal(signal.SIGCONT)
    assert error_code(turn.reply.result()) == (503, "lease_lost")
    assert history(frozen, model, session) == ["first", "later"]


def freeze(server, site):
    with ExitStack() as stack:
        if site.kind == "sqlite":  # frozen inside a write, it would lock the file for everyone
            path = site.variables["AGENT_STORE_URL"].removeprefix("sqlite:///")
            stack.enter_context(closing(sqlite3.connect(path, 30))).execute("BEGIN IMMEDIATE")
        server.process.send_signal(signal.SIGSTOP)
        wait_for(lambda: psutil.Process(server.process.pid).status() == psutil.STATUS_STOPPED)


@only(*OWN_SERVER)
def test_a_turn_outlives_dropped_connections_and_a_crash_of_the_store(site, model, session):
    use(site.a, model, session, "add_note", text="kept")
    turn = held_turn(site.a, model, session)
    site.relay.drop_connections()
    turn.gate.open()
    assert turn.reply.result().json()["turn"] == 2
    turn = held_turn(site.a, model, session)
    site.b.ask("A commit takes the other turn's lease to the disk with it.")
    site.service.stop()
    site.service.start()
    turn.gate.open()
    assert turn.reply.result().json()["turn"] == 3
    assert notes(site.b, model, session) == ["kept"]


@only(*OWN_SERVER)
def test_a_commit_whose_reply_is_lost_is_acknowledged_once(site, model, session):
    site.relay.lose_reply_to = b"unlucky"
    assert site.a.ask("unlucky", session)["turn"] == 1
    assert site.relay.lose_reply_to is None
    assert history(site.b, model, session) == ["unlucky"]


@only(*OWN_SERVER)
def test_a_store_that_is_down_is_a_503_until_it_returns(site, model, session):
    site.a.ask("first", session)
    turn = held_turn(site.a, model, unsaved := new_id())
    site.service.stop()
    try:
        turn.gate.open()
        refused = site.b.post(prompt := model.script(), session)
        for response in (turn.reply.result(), refused, site.a.session(session)):
            assert error_code(response) == (503, "store_unavailable")
            assert response.headers["Retry-After"]
        assert not model.asked(prompt)
        assert site.a.http.get("/readiness").status_code == 503
        assert site.a.http.get("/ping").status_code == 200
    finally:
        site.service.start()
    assert history(site.a, model, session) == ["first"]
    # A crash of PostgreSQL may lose even the note that it had begun.
    assert (read := site.b.session(unsaved)).status_code == 404 or read.json()["messages"] == []
    assert PASSWORD not in site.a.log + site.b.log


@only("postgres")
def test_no_connection_is_held_during_a_model_call(site, model):
    turns = [held_turn(site.a, model, new_id()) for _ in range(POOL_SIZE + 2)]
    assert site.a.ask("There is still a connection for this.")["turn"] == 1
    for turn in turns:
        turn.gate.open()
    assert all(turn.reply.result().is_success for turn in turns)
