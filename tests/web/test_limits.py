"""Limits that need a server with settings of its own."""

import signal
import socket

import pytest

from tests.conformance.steps import history, runs, send_raw
from tests.harness import Call, Gate, error_code, new_id, render, wait_for


@pytest.fixture(scope="module")
def project():
    return render().with_agent("probe")


def test_a_turn_that_times_out_is_undone(serve, project, model, tmp_path):
    server, session, held = (
        serve(project, AGENT_TURN_TIMEOUT_SECONDS=5),
        new_id(),
        tmp_path / "held",
    )
    response = server.post(model.script(Call("stubborn", {"path": str(held)})), session)
    assert error_code(response) == (504, "turn_timeout")
    assert history(server, model, session) == []


def test_running_turns_are_limited_and_a_leaving_client_can_cancel(serve, project, model):
    server = serve(project, AGENT_MAX_RUNNING_TURNS=2, AGENT_ON_DISCONNECT="cancel")
    gates, sessions = [Gate(), Gate()], [new_id(), new_id()]
    connections = [
        send_raw(server, model.script(gate), session, stream=stream)
        for gate, session, stream in zip(gates, sessions, (False, True), strict=True)
    ]
    for gate in gates:
        gate.wait()
    refused = server.post("hi", stream=True)
    assert (*error_code(refused), refused.headers["retry-after"]) == (429, "busy", "1")
    for connection in connections:
        connection.close()
    wait_for(lambda: server.log.count("outcome=cancelled") == 2)
    for gate, session in zip(gates, sessions, strict=True):
        gate.open()
        assert history(server, model, session) == []


def test_a_reader_that_stalls_holds_up_nobody(serve, project, model):
    server, session = serve(project), new_id()
    prompt = model.script(" ".join(["x" * 100_000] * 90))  # more than the sockets can buffer
    with send_raw(server, prompt, session, stream=True) as stalled:
        stalled.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        wait_for(lambda: server.session(session).is_success, 120)
        assert history(server, model, session) == [prompt]


def test_blocked_tools_starve_nobody(serve, project, model, tmp_path):
    server, held = serve(project), tmp_path / "held"
    blocked = 40  # more than Python's default pool has threads
    prompts = [model.script(Call("block", {"path": str(held)})) for _ in range(blocked)]
    turns = [server.post_later(prompt) for prompt in prompts]
    wait_for(lambda: runs(held) == blocked, 90)
    assert server.ask(model.script(Call("count")))["tool_calls"][0]["result"] == "count=1"
    held.unlink()
    assert {turn.result().status_code for turn in turns} == {200}


def test_the_cache_is_bounded_by_bytes_too(serve, project):
    server = serve(project, AGENT_CACHE_MAX_BYTES=100_000)
    sessions = [new_id() for _ in range(3)]
    for session in sessions:
        server.ask("x" * 20_000, session)
    assert [server.session(session).status_code for session in sessions] == [404, 200, 200]
    assert error_code(server.post("y" * 33_000, sessions[1])) == (409, "session_full")
    assert [server.session(session).json()["turn"] for session in sessions[1:]] == [1, 1]


def test_sigterm_lets_turns_finish_and_stops_those_that_will_not(serve, project, model, tmp_path):
    server, gate, held = serve(project, AGENT_SHUTDOWN_SECONDS=5), Gate(), tmp_path / "held"
    finishing = server.post_later(model.script(gate, "in time"))
    stuck = server.post_later(model.script(Call("block", {"path": str(held)})))
    gate.wait()
    wait_for(lambda: runs(held))
    server.process.send_signal(signal.SIGTERM)
    wait_for(lambda: "Shutting down" in server.log)
    gate.open()
    assert finishing.result().json()["result"] == "in time"
    assert error_code(stuck.result()) == (503, "shutting_down")
    assert server.process.wait(30) in (0, -signal.SIGTERM)
