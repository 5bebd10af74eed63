"""With nothing set, no byte that a client gets has what the agent's filters would have stopped."""

import pytest

from tests.a2a_protocol import calls
from tests.conformance.steps import answers
from tests.harness import FRAMEWORKS, Call, Fail, Gate, new_id, render, say
from tests.harness.stores import store_variables

NUMBER = "4417-2290-8831"


def each(framework):
    return pytest.param(framework, marks=pytest.mark.xdist_group(f"filtered-{framework}"))


@pytest.fixture(scope="module", params=[*map(each, FRAMEWORKS)])
def server(request, serve_module):
    protocols = ("ag-ui", "responses", "chat-completions", "a2a")
    project = render(request.param, "sqlite", protocols=protocols).with_agent("filtering")
    return serve_module(project, **store_variables("sqlite"))


def invocations(server, session, prompt):
    return server.post(prompt, session, stream=True).text


def joined(server, session, prompt):
    assert server.post(prompt, session, background=True).status_code == 202
    return server.session(session, suffix="/stream").text


def ag_ui(server, session, prompt):
    messages = [{"id": new_id(), "role": "user", "content": prompt}]
    body = {"threadId": session, "runId": new_id(), "messages": messages}
    return "".join(server.http.post(path, json=body).text for path in ("/ag-ui", "/ag-ui/connect"))


def responses(server, session, prompt):
    body = {"input": prompt, "conversation": session, "stream": True}
    return server.http.post("/v1/responses", json=body).text


def chat_completions(server, session, prompt):
    body = {"model": "agent", "messages": [{"role": "user", "content": prompt}], "stream": True}
    headers = {"X-Session-Id": session}
    return server.http.post("/v1/chat/completions", json=body, headers=headers).text


def a2a(server, session, prompt):
    message = calls.message({"text": prompt}, contextId=session)
    return calls.post(server, calls.call("SendStreamingMessage", message=message)).text


every_client = pytest.mark.parametrize(
    "client", [invocations, joined, ag_ui, responses, chat_completions, a2a]
)


def saved(server, session):
    return "".join(server.session(session, suffix=path).text for path in ("", "/stream"))


def test_start_up_says_once_why_replies_are_held(server, model):
    server.ask(model.script())
    assert server.log.count("replies are held") == 1


@every_client
def test_no_client_gets_what_a_filter_removes(server, model, client):
    prompt = model.script(say(f"I know {NUMBER} already.", Call("lookup")), f"It is {NUMBER} then.")
    got = client(server, session := new_id(), prompt)
    assert "It is [hidden] then." in got
    assert NUMBER not in got + saved(server, session)


@every_client
def test_no_client_gets_what_a_guardrail_refuses(server, model, client):
    note = Call("add_note", {"text": "quince"})
    prompt = model.script(say("Wait, walrus.", note), Call("list_notes"), "It is forbidden fruit.")
    got = client(server, session := new_id(), prompt) + saved(server, session)
    assert "guardrail_tripped" in got
    assert not [word for word in ("quince", "walrus", "fruit") if word in got]


@every_client
def test_nor_before_a_pause(server, model, client):
    steps = Call("lookup"), say(f"I will clear {NUMBER} now.", Call("clear_notes")), "All gone."
    got = client(server, session := new_id(), model.script(*steps)) + saved(server, session)
    waiting = server.session(session).json()
    assert [approval["tool"] for approval in waiting["approvals"]] == ["clear_notes"]
    got += server.post(None, session, approvals=answers(waiting), stream=True).text
    assert "All gone." in got
    assert NUMBER not in got + saved(server, session)


def test_nor_from_a_turn_that_fails_or_is_stopped(server, model):
    for ending in (Fail(), gate := Gate()):
        prompt = model.script(say(f"I know {NUMBER} already.", Call("lookup")), ending)
        turn = server.post_later(prompt, session := new_id(), stream=True, background=True)
        if ending is gate:
            gate.wait()
            server.cancel(session)
            gate.open()
        got = turn.result().text + saved(server, session)
        assert '"tool":"lookup"' in got
        assert NUMBER not in got
