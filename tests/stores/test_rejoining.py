"""Any replica can tell that a turn is running, stream it from any point, and say how it ended."""

import json
import signal
from contextlib import contextmanager
from itertools import islice
from types import SimpleNamespace

import pytest

from app.server.sessions.formats import Head, decode
from app.server.stores.contract import Key
from tests.conformance.steps import answers, history
from tests.harness import Call, Fail, Gate, error_code, new_id, render, say, wait_for
from tests.harness.stores import store_variables
from tests.stores.storage import CLASSES, SHARED, stored_bytes, with_store

only = pytest.mark.stores
SETTINGS = {"AGENT_LEASE_SECONDS": 6, "AGENT_ON_DISCONNECT": "cancel"}


@pytest.fixture(
    scope="module",
    params=[pytest.param(k, marks=pytest.mark.xdist_group(f"rejoining-{k}")) for k in CLASSES],
)
def site(request, serve_module):
    """Turns run on `a`, and are watched from `b`: another process, where the store allows one."""
    kind = request.param
    project, variables = render("autogen", kind).with_agent("probe"), store_variables(kind)
    a = serve_module(project, **variables, **SETTINGS)
    b = serve_module(project, **variables, **SETTINGS) if kind in SHARED else a
    yield SimpleNamespace(kind=kind, variables=variables, a=a, b=b)
    a.kill()
    b.kill()


@pytest.fixture
def session():
    return new_id()


def start(site, model, session, *steps, headers=None):
    """A background turn that says two words, calls a tool and waits, and then takes `steps`."""
    gate = Gate()
    prompt = model.script(say("One two. ", Call("count")), gate, *steps)
    accepted = site.a.post(prompt, session, headers, background=True)
    assert accepted.status_code == 202, accepted.text
    gate.wait()
    return SimpleNamespace(prompt=prompt, gate=gate, accepted=accepted.json())


@contextmanager
def joined(server, session, after=None):
    """Yields an iterator of (id, frame)."""
    headers = {"Last-Event-ID": after} if after else {}
    with server.http.stream("GET", f"/sessions/{session}/stream", headers=headers) as response:
        assert response.status_code == 200, response.read()
        lines = (line for line in response.iter_lines() if line.startswith(("id: ", "data: ")))
        yield ((line[4:], json.loads(next(lines)[6:])) for line in lines)


def all_frames(server, session, after=None):
    with joined(server, session, after) as frames:
        return list(frames)


def state(server, session):
    return server.session(session).json()


def listed(server, **query):
    entries = server.http.get("/sessions", params=query).json()["sessions"]
    return {entry["session_id"]: entry for entry in entries}


def test_a_background_turn_is_seen_and_joined_with_no_gap_or_repeat(site, model, session):
    turn = start(site, model, session, second := Gate(), "Three four.")
    assert turn.accepted == {"session_id": session, "turn": 1, "status": "running"}
    running = state(site.b, session)["running"]
    assert (running["turn"], running["prompt"]) == (1, turn.prompt)
    assert listed(site.b, status="running")[session]["title"] == turn.prompt
    assert site.a.http.get("/ping").json()["status"] == "HealthyBusy"
    with joined(site.b, session) as frames:  # and a reader that leaves cancels nothing
        early = list(islice(frames, 4))
    assert [frame for _, frame in early[:2]] == ["One ", "two. "]
    turn.gate.open()
    with joined(site.b, session, early[0][0]) as frames:
        rest = list(islice(frames, 3))
        second.open()
        rest += frames
    whole = [early[0], *rest]
    assert whole[:4] == early
    assert [frame for _, frame in whole[4:-1]] == ["Three ", "four."]
    assert whole[-1][1]["result"] == "One two. Three four."
    assert all_frames(site.b, session) == whole
    assert all_frames(site.a, session, whole[3][0]) == whole[4:]
    last = {"Last-Event-ID": whole[-1][0]}
    assert site.b.session(session, suffix="/stream", headers=last).status_code == 204
    assert (state(site.b, session)["running"], listed(site.b)[session]["status"]) == (None, "idle")


def test_a_turn_with_a_waiting_caller_is_seen_too(site, model, session):
    reply = site.a.post_later(model.script(gate := Gate(), Call("clear_notes")), session)
    gate.wait()
    assert state(site.b, session)["running"]["turn"] == 1
    assert listed(site.b)[session]["status"] == "running"
    gate.open()
    assert reply.result().json()["status"] == "paused"
    assert list(listed(site.b, status="paused", limit=1)) == [session]


def test_a_failure_is_told_until_the_next_turn_whose_frames_are_its_own(site, model, session):
    turn = start(site, model, session, Fail())
    with joined(site.b, session) as frames:
        [_, (old_id, _)] = islice(frames, 2)
        turn.gate.open()
        *_, (_, last) = frames
    assert (last["type"], last["code"]) == ("error", "turn_failed")
    failure = state(site.b, session)["last_error"]
    assert (failure["code"], failure["turn"]) == ("turn_failed", 1)
    assert [call["result"] for call in failure["tool_calls"]] == ["count=1"]
    assert [frame["code"] for _, frame in all_frames(site.b, session)] == ["turn_failed"]
    assert site.a.ask(prompt := model.script("Five six."), session)["turn"] == 1
    assert [state(site.b, session)[name] for name in ("last_error", "title")] == [None, prompt]
    again = [frame for _, frame in all_frames(site.b, session, old_id)]
    assert again[:3] == [{"type": "replace", "text": ""}, "Five ", "six."]


def test_a_repeated_key_starts_nothing(site, model, session):
    turn = start(site, model, session, "Done.", headers=(key := {"Idempotency-Key": "once"}))
    assert site.b.post(turn.prompt, session, key, background=True).json() == turn.accepted
    other = site.b.post("Something else", session, key, background=True)
    assert error_code(other) == (409, "idempotency_conflict")
    turn.gate.open()
    wait_for(lambda: state(site.b, session)["turn"])
    assert site.b.ask(turn.prompt, session, key, background=True)["result"] == "One two. Done."
    assert len(model.asked(turn.prompt)) == 2


def test_cancel_stops_only_the_turn_that_it_names(site, model, session):
    site.a.ask(first := model.script(), session)
    turn = start(site, model, session, headers=(key := {"Idempotency-Key": "once"}))
    path = f"/sessions/{session}/cancel"
    cancelled = [site.b.http.post(path, json={"turn": n}).json()["cancelled"] for n in (1, 3, 2)]
    assert cancelled == [False, False, True]
    wait_for(lambda: (state(site.b, session)["last_error"] or {}).get("code") == "cancelled")
    turn.gate.open()
    assert error_code(site.b.post(turn.prompt, session, key, background=True)) == (409, "cancelled")
    assert history(site.b, model, session) == [first]
    assert error_code(site.b.post(turn.prompt, session, key, background=True)) == (409, "cancelled")


def test_a_paused_exchange_is_shown_while_its_answer_runs(site, model, session):
    prompt = model.script(Call("clear_notes"), gate := Gate())
    approvals = answers(site.a.ask(prompt, session))
    assert site.a.post(None, session, approvals=approvals, background=True).status_code == 202
    gate.wait()
    shown = state(site.b, session)
    gate.open()
    assert (shown["messages"][0]["content"], shown["approvals"]) == (prompt, [])


def test_first_turns_that_fail_do_not_look_like_a_delete_to_those_behind(site, model, session):
    first = site.a.post_later(model.script(gate := Gate(), Fail()), session)
    gate.wait()
    behind = [site.b.post_later(model.script(Fail()), session) for _ in range(2)]
    site.b.http.patch(f"/sessions/{session}", json={"title": "They have had time to queue"})
    gate.open()
    assert [error_code(each.result()) for each in (first, *behind)] == [(502, "turn_failed")] * 3


def test_a_title_is_set_during_a_turn_and_after_it(site, model, session):
    path, turn = f"/sessions/{session}", start(site, model, session)
    assert site.b.http.patch(path, json={"title": " My\n<b>trip "}).json()["title"] == "My <b>trip"
    turn.gate.open()
    wait_for(lambda: state(site.b, session)["turn"])
    assert listed(site.a)[session]["title"] == "My <b>trip"
    assert site.b.http.patch(path, json={"title": "Later"}).is_success
    assert (state(site.a, session)["title"], history(site.a, model, session)) == (
        "Later",
        [turn.prompt],
    )
    assert site.b.http.patch(path, json={"title": " "}).status_code == 400
    assert site.b.http.patch(f"/sessions/{new_id()}", json={"title": "x"}).status_code == 404


@only(*SHARED)
def test_frames_are_written_only_for_a_joiner_and_go_with_the_turn(site, model, session):
    async def attempt(store):
        return decode(Head, await store.head(Key("local", session))).running

    turn = start(site, model, session)
    site.b.http.patch(f"/sessions/{session}", json={"title": "Its process has had time"})
    assert with_store(site.kind, site.variables, attempt).batches == 0
    with joined(site.b, session) as frames:
        next(frames)
        names = with_store(site.kind, site.variables, attempt).part_names
        turn.gate.open()
        list(frames)
    left = with_store(site.kind, site.variables, lambda s: s.read(Key("local", session), names))
    assert (len(names) > 1, left) == (True, {})


@only(*SHARED)
def test_a_delete_stops_a_turn_that_is_queued_on_another_replica(site, model, session):
    async def waiting(store):
        return await store.head(Key("local", session, "signals"))

    before, turn = stored_bytes(site.kind, site.variables), start(site, model, session)
    site.a.process.send_signal(signal.SIGSTOP)  # or it would take the sign of the waiting turn
    try:
        queued = site.b.post_later(prompt := model.script(), session)
        wait_for(lambda: with_store(site.kind, site.variables, waiting))
    finally:
        site.a.process.send_signal(signal.SIGCONT)
    assert site.a.session(session, "DELETE").status_code == 204
    turn.gate.open()
    assert error_code(queued.result()) == (409, "cancelled")
    assert not model.asked(prompt)
    wait_for(lambda: stored_bytes(site.kind, site.variables) <= before)


@only(*SHARED)
def test_a_turn_whose_process_died_is_interrupted_and_not_run_again(site, model, session):
    turn = start(site, model, session, headers=(key := {"Idempotency-Key": "once"}))
    with joined(site.b, session) as frames:
        next(frames)
        site.a.kill()
        *_, (_, last) = frames
    turn.gate.open()
    assert last["code"] == state(site.b, session)["last_error"]["code"] == "interrupted"
    assert listed(site.b)[session]["status"] == "idle"
    repeated = site.b.post(turn.prompt, session, key, background=True)
    assert error_code(repeated) == (409, "interrupted")
    assert (history(site.b, model, session), len(model.asked(turn.prompt))) == ([], 2)
    site.a = site.b
