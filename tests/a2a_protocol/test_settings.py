"""A server with the memory store, no authentication and a card of its owner's."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from app.server.core.settings import load_settings
from app.server.protocols.a2a.card import A2aSettings
from tests.a2a_protocol.calls import CARD, call, message, post, replies
from tests.a2a_protocol.clients import SHARED
from tests.harness import Fail, Gate, render, wait_for

pytestmark = SHARED
SKILL = '{"id": "trips", "name": "Trips", "description": "Books them.", "tags": ["travel"]}'


@pytest.fixture(scope="module")
def server(serve_module):
    return serve_module(
        render("langgraph", protocols=("a2a",)),
        AGENT_AUTH="none",
        AGENT_A2A_URL="https://agent.test/rpc",
        AGENT_A2A_DESCRIPTION="Plans trips.",
        AGENT_A2A_CARD=f'{{"version": "2.1", "skills": [{SKILL}]}}',
    )


def test_the_owner_writes_the_card(server):
    card = server.http.get(CARD).json()

    assert (card["url"], card["description"]) == ("https://agent.test/rpc", "Plans trips.")
    assert (card["version"], [skill["id"] for skill in card["skills"]]) == ("2.1", ["trips"])
    assert "securitySchemes" not in card


@pytest.mark.parametrize("given", ['{"skils": []}', "{", "[1]", "3"])
def test_a_bad_card_stops_start_up(monkeypatch, given):
    monkeypatch.setenv("AGENT_A2A_CARD", given)

    with pytest.raises(SystemExit, match="Bad setting AGENT_A2A_CARD"):
        load_settings(A2aSettings)


def test_anonymous_callers_cannot_reach_each_others_contexts(server):
    body = call("SendMessage", message=message({"text": "hello"}))

    first, second = (post(server, body).json()["result"]["task"]["contextId"] for _ in "12")

    assert first != second
    assert "only secret" in post(server, call("ListTasks")).json()["error"]["message"]
    assert post(server, call("ListTasks", contextId=first)).json()["result"]["totalSize"] == 1


def test_a_first_turn_that_fails_leaves_its_task(server, model):
    body = call("SendMessage", message=message({"text": model.script(Fail())}))

    task = post(server, body).json()["result"]["task"]

    assert task["status"]["state"] == "TASK_STATE_FAILED"
    assert post(server, call("GetTask", id=task["id"])).json()["result"] == task


def test_a_stream_is_finished_during_shutdown(server, model):
    """Last, since it ends the server."""
    body = call("SendStreamingMessage", message=message({"text": model.script(gate := Gate())}))
    with ThreadPoolExecutor() as pool:
        response = pool.submit(post, server, body)
        gate.wait()
        server.process.terminate()
        wait_for(lambda: "Waiting for connections" in server.log)
        gate.open()

    last = replies(response.result())[-1]["result"]["statusUpdate"]
    assert last["status"]["state"] == "TASK_STATE_COMPLETED"
