"""OpenAI Agents: handoffs, nested agents, and sessions that outlive edits to the agents."""

import json

import pytest

from tests.adapters.inspection import refusals, replace_state, snapshot
from tests.conformance.steps import answers, history, notes, runs, use
from tests.harness import Call, error_code, new_id, render, wait_for

pytestmark = pytest.mark.xdist_group("openai-agents-adapter")
WINDOW, MODEL_CALLS = 3, 6


@pytest.fixture(scope="module")
def project():
    return render("openai-agents", "sqlite").with_agent("team")


@pytest.fixture(scope="module")
def server(serve_module, project):
    return serve_module(project, AGENT_HISTORY_TURNS=WINDOW, AGENT_MAX_MODEL_CALLS=MODEL_CALLS)


@pytest.fixture
def session():
    return new_id()


def speaker(server, model, session):
    """Each agent's instructions are its name."""
    prompt = model.script()
    server.ask(prompt, session)
    [name] = model.asked(prompt)[-1].texts("system")
    return name


def ask(model, *steps, tool="ask"):
    """A call of the nested agent, whose model calls take these steps."""
    return Call(tool, {"input": model.script(*steps)})


def spend(path, tool="spend"):
    return Call(tool, {"path": str(path)})


def test_a_handoff_lasts_and_stays_in_its_session(server, model, session):
    reply = server.ask(model.script(Call("transfer_to_billing"), "Billing here."), session)
    assert reply["result"] == "Billing here."
    assert [call["tool"] for call in reply["tool_calls"]] == ["transfer_to_billing"]
    assert speaker(server, model, new_id()) == "triage"
    assert {speaker(server, model, session) for _ in range(WINDOW + 1)} == {"billing"}
    server.ask(model.script(Call("back")), session)
    assert speaker(server, model, session) == "triage"


@pytest.mark.parametrize("pause", ["never", "with the handoff", "after it"])
@pytest.mark.parametrize("way", ["refund", "refund_with_summary"])
def test_an_input_filter_loses_no_turn_and_no_shown_result(
    server, model, session, way, pause, tmp_path
):
    call = spend(tmp_path / "spent")
    steps = {
        "never": [[Call("list_notes"), Call(way)]],
        "with the handoff": [[call, Call(way)]],
        "after it": [Call(way), call],
    }[pause]
    first, second, third = model.script("One."), model.script(*steps), model.script()
    server.ask(first, session)
    asked = len(model.questions)
    replies = [server.ask(second, session)]
    if pause != "never":
        replies.append(server.ask(None, session, approvals=answers(replies[0])))
    assert first not in model.questions[asked:][-1].texts("user")
    results = [entry["result"] for reply in replies for entry in reply["tool_calls"]]
    assert sorted(results) == ["[]" if pause == "never" else "spent", '{"assistant": "refunds"}']
    server.ask(third, session)
    question = model.asked(third)[-1]
    assert question.texts("system") == ["refunds"]
    assert question.texts("user") == [first, second, third]
    assert question.texts("assistant") == ["One.", replies[-1]["result"]]
    # What a filter takes out of the handoff's own step stays out, as in the SDK's sessions.
    kept = results if way == "refund_with_summary" else ["spent"] * (pause == "after it")
    assert sorted(question.texts("tool")) == sorted(kept)


def test_a_tool_that_ends_the_turn_gives_the_result(server, model, session):
    prompt = model.script(Call("clerk"), Call("add_note", {"text": "milk"}))
    assert server.ask(prompt, session)["result"] == "Saved."
    assert history(server, model, session) == [prompt]


def test_a_model_may_reuse_call_ids(server, model, session):
    for text in "ab":
        server.ask(model.script(Call("add_note", {"text": text}, "call_0")), session)
    prompt = model.script(Call("list_notes", {}, "call_0"))
    server.ask(prompt, session)
    assert model.asked(prompt)[-1].texts("tool") == ["Saved.", "Saved.", '["a", "b"]']


@pytest.mark.parametrize("tool", ["ask", "ask_apart"])
def test_a_nested_agent_is_counted_and_hides_exceptions(server, model, session, tool):
    call = ask(model, Call("explode"), "inner", tool=tool)
    reply = server.ask(model.script(call, Call("by_hand"), "outer"), session)
    assert (reply["result"], reply["usage"]["input_tokens"]) == ("outer", 50)
    assert [entry["result"] for entry in reply["tool_calls"]] == [
        "inner",
        "Error: the tool failed with ValueError.",
    ]
    assert "secret-in-exception" not in str(model.saw(call.arguments["input"])) + server.log
    endless = ask(model, *(Call("explode") for _ in range(MODEL_CALLS + 2)), tool=tool)
    assert error_code(server.post(model.script(endless), session)) == (502, "model_call_limit")
    assert len(model.asked(endless.arguments["input"])) == MODEL_CALLS - 1


def test_the_owners_hooks_still_run(server, model, session):
    server.ask(model.script(ask(model)), session)
    assert use(server, model, session, "hooks_seen") == "start answer"


def test_a_guardrails_agent_is_counted_and_can_refuse(server, model, session):
    first = model.script()
    reply = server.ask(first, session, context={"screen": model.script("fine")})
    assert reply["usage"]["input_tokens"] == 20
    refused = server.post(model.script(), session, context={"screen": model.script("refuse")})
    assert error_code(refused) == (422, "guardrail_tripped")
    assert history(server, model, session) == [first]


@pytest.mark.parametrize("approved", [True, False])
def test_an_approval_in_a_nested_agent_after_a_handoff(server, model, session, approved, tmp_path):
    call = ask(model, spend(tmp_path / "first"), spend(tmp_path / "spent"), "inner")
    prompt = model.script(Call("transfer_to_billing"), call, "outer")
    paused = server.ask(None, session, approvals=answers(server.ask(prompt, session)))
    assert [approval["tool"] for approval in paused["approvals"]] == ["spend"]
    done = server.ask(None, session, approvals=answers(paused, approved))
    assert (done["result"], runs(tmp_path / "spent")) == ("outer", approved)
    assert runs(tmp_path / "first") == 1
    assert {entry["tool"]: entry["result"] for entry in done["tool_calls"]} == {
        "ask": "inner",
        "spend": "spent" if approved else "The user denied this tool call.",
    }
    assert done["usage"]["input_tokens"] == 20
    assert history(server, model, session) == [prompt]
    assert speaker(server, model, session) == "billing"


def test_an_approval_is_never_shown_as_another_call(server, model, session, tmp_path):
    inner = spend(tmp_path / "spent")
    outer = ask(model, inner)
    inner.id = outer.id
    paused = server.ask(model.script(outer), session)
    assert [approval["tool"] for approval in paused["approvals"]] == ["spend"]
    assert runs(tmp_path / "spent") == 0
    server.ask(None, session, approvals=answers(paused))
    assert runs(tmp_path / "spent") == 1


def test_the_snapshot_stops_growing(server, model, session, tmp_path):
    sizes = []
    for _ in range(WINDOW + 2):
        prompt = model.script(Call("transfer_to_billing"), spend(tmp_path / "x"), Call("back"))
        paused = server.ask(prompt, session)
        assert snapshot(server, session).count(prompt) == 1
        server.ask(None, session, approvals=answers(paused))
        sizes.append(len(str(json.loads(snapshot(server, session))["native"])))
    assert sizes[0] < sizes[WINDOW - 1] == sizes[-1]


def test_context_and_token_are_not_saved(server, model, session, tmp_path):
    private = {"headers": {"Authorization": "Bearer private-1"}, "context": {"plan": "private-2"}}
    nested = ask(model, spend(tmp_path / "spent"), Call("plan"))
    prompt = model.script(nested, Call("plan"))
    paused = server.ask(prompt, session, **private)
    assert "private-" not in snapshot(server, session)
    done = server.ask(None, session, approvals=answers(paused), context={"a": 1, "b": "private-3"})
    assert done["tool_calls"][-1]["result"] == "local 2"
    assert model.saw(nested.arguments["input"])[-1] == ("tool", "local 2")
    assert "private-" not in snapshot(server, session)


def test_sessions_outlive_edits_to_the_agents(serve, project, model, tmp_path):
    server = serve(project)
    first = model.script(Call("add_note", {"text": "milk"}), Call("transfer_to_billing"))
    server.ask(first, "handed")
    server.ask(model.script(Call("closed")), "removed")
    server.ask(model.script(Call("refund")), "wrapped")
    steps = {
        "plain": [spend(tmp_path / "plain")],
        "handoff": [Call("transfer_to_billing"), spend(tmp_path / "handoff")],
        "nested": [ask(model, spend(tmp_path / "nested"))],
        "retired": [spend(tmp_path / "retired", "retired")],
    }
    prompts = {name: model.script(*calls, "Done.") for name, calls in steps.items()}
    paused = {name: server.ask(prompt, name) for name, prompt in prompts.items()}
    server.ask(model.script(), "misfit")
    saved = json.loads(snapshot(server, "misfit"))["native"]
    replace_state(server, "misfit", saved | {"history": {}})
    server.restart(EDITED="2")
    assert history(server, model, "handed") == [first]
    assert notes(server, model, "handed") == ["milk"]
    assert use(server, model, "handed", "count") == "count=1"
    speakers = [speaker(server, model, name) for name in ("handed", "wrapped", "removed")]
    assert speakers == ["billing2", "refunds2", "closed2"]
    for name, reply in paused.items():
        assert server.ask(None, name, approvals=answers(reply))["result"] == "Done.", name
        assert runs(tmp_path / name) == (name != "retired")
        assert history(server, model, name) == [prompts[name]]
    assert speaker(server, model, "handoff") == "billing2"
    assert error_code(server.post(model.script(), "misfit")) == (409, "session_incompatible")
    stranded = server.ask(model.script(spend(tmp_path / "stranded")), "removed")
    server.restart(CLOSED=1)
    response = server.post(None, "removed", approvals=answers(stranded))
    assert (error_code(response), runs(tmp_path / "stranded")) == ((409, "session_incompatible"), 0)
    assert [speaker(server, model, name) for name in ("handed", "removed")] == [
        "billing2",
        "triage2",
    ]


def test_an_agent_from_the_quick_start(serve, model, session, tmp_path):
    traces, held = tmp_path / "traces", tmp_path / "held"
    project = render("openai-agents", "sqlite").with_agent("quick_start")
    server = serve(
        project,
        AGENT_HISTORY_TURNS=2,
        OPENAI_AGENTS_DISABLE_TRACING=None,
        TRACES=traces,
        AGENT_OPENAI_API="responses",
    )
    blocked = server.post_later(model.script(Call("block", {"path": str(held)})))
    wait_for(lambda: runs(held))
    server.ask(model.script(), session)
    second = model.script(
        Call("get_weather", {"city": "Oslo"}), Call("picture"), "a private answer"
    )
    assert server.ask(second, session)["result"] == "a private answer"
    assert history(server, model, session) == [second]
    question = model.asked(second)[-1]
    assert question.texts("tool")[0] == "Error: the tool failed with ValueError."
    assert "data:image/png;base64,AP8Q/w==" in json.dumps(question.body)
    held.unlink()
    assert blocked.result().status_code == 200
    assert "a private answer" not in server.log
    assert runs(traces) == 0
    server.restart(OPENAI_AGENTS_DISABLE_TRACING=0)
    server.ask(model.script())
    assert runs(traces) == 1


def test_what_sessions_would_share_or_lose_is_refused():
    reasons = refusals(render("openai-agents", "sqlite").with_agent("refused"))
    expected = {
        "not an agent": "must return an Agent",
        "opaque handoff": "handoff(that_agent, is_enabled=False)",
        "sandbox": "SandboxAgent",
        "sandbox session": "share one workspace",
        "nested conversation": "fixed `conversation_id`",
        "conversation": "fixed `conversation`",
        "previous response": "fixed `previous_response_id`",
        "computer": "ComputerProvider",
        "stored prompt": "OpenAIResponsesModel",
    }
    assert reasons.pop("nested agent") is None
    assert {name: text for name, text in reasons.items() if expected[name] not in str(text)} == {}
