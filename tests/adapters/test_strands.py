"""Agents as tools, the context archive and Strands' own defaults on the Strands adapter."""

import base64
import json
import re

import pytest

from tests.adapters.inspection import refusals, replace_state, snapshot
from tests.conformance.steps import answers, history, runs, use
from tests.harness import Call, Fail, error_code, new_id, render, usage_of

pytestmark = pytest.mark.xdist_group("strands-adapter")
WINDOW, MODEL_CALLS = 3, 5


@pytest.fixture(scope="module")
def team(serve_module):
    server = serve_module(
        render("strands", "sqlite").with_agent("team"),
        AGENT_AUTH="none",
        AGENT_HISTORY_TURNS=WINDOW,
        AGENT_MAX_MODEL_CALLS=MODEL_CALLS,
        PYTHONUNBUFFERED=1,
    )
    server.http.headers["Authorization"] = "Bearer secret-token"
    return server


@pytest.fixture
def session():
    return new_id()


def spend(path):
    return Call("spend", {"path": str(path)})


def give(helper, task):
    return Call(helper, {"query" if helper in ("research", "gossip") else "input": task})


def test_a_helper_that_preserves_context_is_kept_windowed_and_apart(team, model, session):
    tasks = [model.script(Call("add_note", {"text": "milk"}))]
    tasks += [model.script() for _ in range(WINDOW - 1)] + [model.script(Call("list_notes"))]
    for task in tasks:
        team.ask(model.script(give("lasting", task)), session)
    assert model.prompts_seen(tasks[-1]) == tasks[1:]
    assert model.saw(tasks[-1])[-1] == ("tool", '["milk"]')
    other = model.script(Call("list_notes"))
    team.ask(model.script(give("lasting", other)), new_id())
    assert model.saw(other) == [("user", other), ("assistant", ""), ("tool", "[]")]


@pytest.mark.parametrize("helper", ["fresh", "lasting", "research"])
def test_a_nested_agent_is_counted_and_quiet(team, model, session, helper):
    task = model.script(Call("explode"), "inner answer")
    reply = team.ask(model.script(give(helper, task), "outer answer"), session)
    assert reply["result"] == "outer answer"
    assert [call["result"].strip() for call in reply["tool_calls"]] == ["inner answer"]
    assert reply["usage"] == usage_of(4)
    assert model.saw(task)[-1] == ("tool", "Error: the tool failed with ValueError.")
    assert "answer" not in team.log
    refused = model.script(Fail(400, "secret-of-the-provider"))
    assert "secret" not in str(team.ask(model.script(give(helper, refused)), session))
    endless = model.script(*(Call("explode") for _ in range(MODEL_CALLS * 2)))
    response = team.post(model.script(give(helper, endless)), session)
    assert error_code(response) == (502, "model_call_limit")
    assert len(model.asked(endless)) == MODEL_CALLS - 1


@pytest.mark.parametrize("helper", ["fresh", "lasting"])
def test_approvals_inside_a_helper(team, model, session, tmp_path, helper):
    yes, no = tmp_path / "yes", tmp_path / "no"
    task = model.script([spend(yes), spend(no)], "inner answer")
    paused = team.ask(model.script(give(helper, task), "outer answer"), session)
    decisions = [
        {"id": each["id"], "approved": each["arguments"]["path"] == str(yes)}
        for each in paused["approvals"]
    ]
    done = team.ask(None, session, approvals=decisions)
    assert (done["result"], runs(yes), runs(no)) == ("outer answer", 1, 0)
    assert sorted(call["tool"] for call in done["tool_calls"]) == [helper, "spend", "spend"]


def test_an_approval_inside_a_function_is_refused(team, model, session, tmp_path):
    task = model.script(spend(tmp_path / "spent"))
    response = team.post(model.script(give("research", task)), session)
    assert error_code(response) == (502, "turn_failed")
    assert "as_tool()" in response.text
    assert runs(tmp_path / "spent") == 0


def test_a_reply_cut_at_the_token_limit_stands(team, model):
    session, first, second = f"short-{new_id()}", model.script("Half a"), model.script()
    assert team.ask(first, session)["result"] == "Half a"
    team.ask(second, session)
    assert model.saw(second) == [("user", first), ("assistant", "Half a"), ("user", second)]


def test_a_delegate_answers_the_user_once(team, model, session):
    reply = team.ask(model.script(give("expert", model.script("From the expert."))), session)
    assert reply["result"] == "From the expert."


def test_an_agent_whose_archive_outlives_a_turn_never_runs(team, model):
    response = team.post(model.script(give("gossip", task := model.script())), new_id())
    assert error_code(response) == (502, "turn_failed")
    assert "Create that agent anew" in response.text
    assert not model.asked(task)


@pytest.mark.parametrize("approved", [True, False])
def test_a_hooks_own_interrupt_and_reply(team, model, session, approved):
    team.project.skip_before("strands-agents", "1.70")  # an interrupt before a model call
    paused = team.ask(f"ask {new_id()}", session)
    [asked] = paused["approvals"]
    assert asked["tool"] == "interrupt"
    assert asked["arguments"] == {"name": "check", "reason": "Go on?"}
    done = team.ask(None, session, approvals=answers(paused, approved))
    assert done["result"] == f"answer={approved}"


def test_a_module_level_agent_is_not_saved_with_sessions_that_never_use_it(team, model, session):
    team.ask(model.script(), session)
    assert list(json.loads(snapshot(team, session))["native"]["agents"]) == ["/", "/lasting"]


def test_a_tool_may_end_the_turn(team, model, session):
    prompt = model.script(Call("finish"))
    assert team.ask(prompt, session)["status"] == "completed"
    assert len(model.asked(prompt)) == 1
    assert history(team, model, session) == [prompt]


def test_strands_does_not_sleep_on_a_rate_limit(team, model, session):
    prompt = model.script(Fail(429, "Rate limit reached", "rate_limit_exceeded"))
    assert error_code(team.post(prompt, session)) == (429, "provider_busy")
    assert len(model.asked(prompt)) == 1


def test_bytes_and_their_lookalikes_survive(team, model, session):
    lookalike = {"text": {"$bytes": "!", "__bytes_encoded__": True, "data": "!"}}
    team.ask(model.script(Call("photo"), Call("add_note", lookalike)), session)
    team.ask(prompt := model.script(), session)
    question = model.asked(prompt)[-1]
    assert base64.b64encode(b"\x89PNG\0\xff").decode() in json.dumps(question.body)
    assert [call.arguments for m in question.messages for call in m.calls] == [{}, lookalike]


def test_the_archive_lasts_as_long_as_the_window(team, model):
    session = f"managed-{new_id()}"
    use(team, model, session, "report")
    team.ask(prompt := model.script(), session)
    [shortened] = model.asked(prompt)[-1].texts("tool")
    assert "the needle" not in shortened
    reference = re.search(r"ref: (\w+)", shortened)[1]
    assert "the needle" in use(
        team, model, session, "retrieve_context", reference=reference, pattern="needle"
    )
    for _ in range(WINDOW):
        team.ask(model.script(), session)
    assert "filler" not in snapshot(team, session)


@pytest.mark.parametrize("kind", ["plain", "managed"])
def test_the_snapshot_stops_growing_and_holds_nothing_private(team, model, tmp_path, kind):
    session, context, sizes = f"{kind}-{new_id()}", {"key": "secret-context"}, []
    for _ in range(10):
        prompt = model.script(give("lasting", model.script(spend(tmp_path / "spent"))))
        paused = team.ask(prompt, session, context=context)
        assert "secret-" not in snapshot(team, session)
        team.ask(None, session, approvals=answers(paused), context=context)
        assert "secret-" not in snapshot(team, session)
        sizes.append(len(snapshot(team, session)))
    assert sizes[-1] - sizes[WINDOW] < 100  # latencies vary by a digit


def test_sessions_outlast_edits_but_not_a_foreign_state(serve, model, tmp_path):
    server = serve(render("strands", "sqlite").with_agent("team"))
    plain, yes, no, *foreign = (new_id() for _ in range(6))
    first = model.script(Call("touch", {"path": str(tmp_path / "touched")}))
    server.ask(first, plain)
    paused = {s: server.ask(model.script(spend(tmp_path / s), "Done."), s) for s in (yes, no)}
    for helper in "fresh", "lasting":
        task = model.script(spend(tmp_path / helper))
        paused[helper] = server.ask(model.script(give(helper, task), "Done."), helper)
    for session, state in zip(foreign, ([], {}, {"agents": {}}), strict=True):
        server.ask(model.script(), session)
        replace_state(server, session, state)
    server.restart(EDITED=1)
    server.ask(second := model.script(), plain)
    assert model.prompts_seen(second) == [first, second]
    assert model.asked(second)[-1].texts("system") == ["New instructions."]
    for session, approved in (yes, True), (no, False), ("fresh", True), ("lasting", True):
        done = server.ask(None, session, approvals=answers(paused[session], approved))
        assert (done["result"], runs(tmp_path / session)) == ("Done.", approved)
    for session in foreign:
        assert error_code(server.post(model.script(), session)) == (409, "session_incompatible")


def test_what_a_snapshot_cannot_hold_is_refused_at_start_up():
    found = refusals(render("strands", "sqlite").with_agent("unservable"))
    assert found
    assert {word: text for word, text in found.items() if word not in (text or "")} == {}
