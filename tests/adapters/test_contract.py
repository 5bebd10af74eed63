"""What every adapter does with a seed, per-turn instructions and tools that the server adds."""

import json
import shutil

import pytest

from tests.conformance.steps import history, runs, unwrapped
from tests.harness import FRAMEWORKS, ROOT, Call, Fail, error_code, new_id, render

WINDOW = 3


@pytest.fixture(
    scope="module",
    params=[
        pytest.param(name, marks=pytest.mark.xdist_group(f"contract-{name}")) for name in FRAMEWORKS
    ],
)
def server(request, serve_module):
    project = render(request.param).with_agent("probe")
    shutil.copy(ROOT / "tests/agents/contract_main.py", project.path / "app/main.py")
    return serve_module(project, AGENT_HISTORY_TURNS=WINDOW)


@pytest.fixture
def session():
    return new_id()


def turn(server, session, **fields):
    response = server.http.post(f"/turn/{session}", json=fields)
    assert response.status_code == 200, f"{response.text}\n{server.log[-3000:]}"
    return response.json()


def test_a_seed_is_history(server, model, session):
    seed = [("user", "q1"), ("assistant", "a1"), ("user", "q2"), ("assistant", "a2")]
    first, second = model.script("a3"), model.script()
    turn(server, session, prompt=first, seed=[("user", "q0"), ("assistant", "a0"), *seed])
    assert model.saw(first) == [*seed, ("user", first)]
    turn(server, session, prompt=second)
    assert model.saw(second) == [*seed[2:], ("user", first), ("assistant", "a3"), ("user", second)]


def test_instructions_add_to_the_agents_own_for_one_turn(server, model, session):
    first, second = model.script(Call("count")), model.script()
    turn(server, session, prompt=first, instructions="Answer in {French}.")
    for question in model.asked(first):
        system = "\n".join(question.texts("system"))
        assert system.count("Answer in {French}.") == system.count("You are under test.") == 1
    turn(server, session, prompt=second)
    assert "French" not in json.dumps(model.asked(second)[-1].body)


def test_a_tool_of_the_server(server, model, session):
    good, bad = Call("shout", {"text": "hi"}), Call("shout", {"text": "raise"})
    prompt = model.script(good, bad, "went on")
    reply = turn(server, session, prompt=prompt)
    assert (reply["text"], reply["results"][good.id]) == ("went on", "HI ['text']")
    assert "secret-in-exception" not in str(model.saw(prompt))
    offered = [tool["function"] for tool in model.asked(prompt)[0].body["tools"]]
    [shout] = [tool for tool in offered if tool["name"] == "shout"]
    assert shout["description"] == "Shout a text."
    assert shout["parameters"]["required"] == ["text"]
    assert shout["parameters"]["properties"]["more"]["items"] == {"type": "integer"}


def test_a_tool_of_the_client(server, model, session):
    calls = [Call("pick", {"text": "a"}), Call("pick", {"text": "b"})]
    prompt = model.script(calls, Fail())
    paused = turn(server, session, prompt=prompt, client_tools=["pick"])
    assert {c["id"]: c["arguments"] for c in paused["client_calls"]} == {
        c.id: c.arguments for c in calls
    }
    assert paused["approvals"] == {}
    assert len(model.asked(prompt)) == 1
    results = {calls[0].id: "red", calls[1].id: "blue"}
    assert server.http.post(f"/turn/{session}", json={"client_results": results}).is_error
    model.script("Both picked.", prompt=prompt)
    assert turn(server, session, client_results=results)["text"] == "Both picked."
    seen = model.asked(prompt)[-1].messages
    assert {m.call_id: unwrapped(m.text) for m in seen if m.role == "tool"} == results
    assert [message.role for message in seen[-4:]] == ["user", "assistant", "tool", "tool"]
    assert history(server, model, session) == [prompt]
    assert "pick" not in model.asked(prompt)[-1].tools


def test_client_approval_and_plain_calls_together(server, model, session, tmp_path):
    spent, touched = tmp_path / "spent", tmp_path / "touched"
    pick = Call("pick", {"text": "a"})
    calls = [Call("touch", {"path": str(touched)}), pick, Call("spend", {"path": str(spent)})]
    prompt = model.script(calls, "All three.")
    paused = turn(server, session, prompt=prompt, client_tools=["pick"])
    assert [call["tool"] for call in paused["approvals"].values()] == ["spend"]
    assert [call["tool"] for call in paused["client_calls"]] == ["pick"]
    approvals = dict.fromkeys(paused["approvals"], True)
    done = turn(server, session, approvals=approvals, client_results={pick.id: "red"})
    assert (done["text"], runs(spent), runs(touched)) == ("All three.", 1, 1)
    assert [role for role, _ in model.saw(prompt)] == ["user", "assistant", *["tool"] * 3]


def test_a_route_with_no_client_tools_can_end_a_mixed_pause(server, model, session, tmp_path):
    pick, spent = Call("pick", {"text": "a"}), tmp_path / "spent"
    prompt = model.script([pick, Call("spend", {"path": str(spent)})], "Went on.")
    [approval] = turn(server, session, prompt=prompt, client_tools=["pick"])["approvals"]
    done = server.ask(None, session, approvals=[{"id": approval, "approved": True}])
    assert (done["result"], runs(spent)) == ("Went on.", 1)
    assert "did not run" in {call["id"]: call["result"] for call in done["tool_calls"]}[pick.id]


def test_an_exchange_stays_when_a_prompt_passes_over_its_clients_tool(server, model, session):
    seed, later = [("user", "q"), ("assistant", "a")], model.script(Call("list_notes"))
    first = model.script(Call("add_note", {"text": "milk"}), Call("pick", {"text": "a"}))
    turn(server, session, prompt=first, seed=seed, client_tools=["pick"])
    assert "milk" in server.ask(later, session)["tool_calls"][0]["result"]
    saw = model.saw(later)
    assert saw[:3] == [*seed, ("user", first)]
    assert "did not run" in [text for role, text in saw if role == "tool"][1]


@pytest.mark.parametrize("name", ["spend", "shout"])
def test_a_client_cannot_replace_a_tool(server, model, session, name):
    body = {"prompt": model.script(), "client_tools": [name]}
    assert error_code(server.http.post(f"/turn/{session}", json=body)) == (400, "invalid_request")
