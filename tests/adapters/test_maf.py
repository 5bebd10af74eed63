"""MAF: harness agents, context providers, nested agents, and sessions that outlive edits."""

import json
import shutil

import pytest

from tests.adapters.inspection import refusals, replace_state, snapshot
from tests.conformance.steps import answers, history, notes, runs, use
from tests.harness import ROOT, Call, Fail, Model, error_code, new_id, render, wait_for
from tests.harness.scripted import scripted_model

pytestmark = pytest.mark.xdist_group("maf-adapter")
WINDOW, MODEL_CALLS = 3, 6
TODOS = "### Current todo list"


@pytest.fixture(scope="module")
def harness(serve_module):
    project = render("maf", "sqlite").with_agent("harness")
    shutil.copy(ROOT / "tests/agents/contract_main.py", project.path / "app/main.py")
    return serve_module(project, AGENT_HISTORY_TURNS=WINDOW)


@pytest.fixture(scope="module", params=["", "1"], ids=["plain", "harness"])
def team(request, serve_module):
    """On the Responses client, which by default leaves history to the provider."""
    project = render("maf", "sqlite").with_agent("team")
    limits = {"AGENT_HISTORY_TURNS": WINDOW, "AGENT_MAX_MODEL_CALLS": MODEL_CALLS}
    return serve_module(project, HARNESS=request.param, **limits)


@pytest.fixture
def session():
    return new_id()


def prompts(texts):
    return [text for text in texts if not text.startswith(TODOS)]


def next_question(server, model, session, **fields):
    prompt = model.script()
    server.ask(prompt, session, **fields)
    return model.asked(prompt)[-1]


def spend(path, tool="spend"):
    return Call(tool, {"path": str(path)})


def test_todos_and_mode_last_and_stay_in_their_session(harness, model, session):
    use(harness, model, session, "todos_add", todos=[{"title": "wash"}, {"title": "dry"}])
    use(harness, model, session, "todos_complete", items=[{"id": 1, "reason": "washed"}])
    use(harness, model, session, "mode_set", mode="execute")
    for _ in range(WINDOW):
        question = next_question(harness, model, session)
    assert [text for text in question.texts("user") if TODOS in text] == [
        f"{TODOS}\n- 1 [done] wash\n- 2 [open] dry"
    ]
    assert "execute" in use(harness, model, session, "mode_get")
    assert "execute" not in use(harness, model, new_id(), "mode_get")
    assert use(harness, model, new_id(), "todos_get_all") == "[]"


def test_a_provider_keeps_state_and_reads_the_requests_context(harness, model, session):
    question = next_question(harness, model, session, context={"visits": {"count": 9}})
    assert 'visits=1 context={"visits": {"count": 9}}' in question.texts("system")[0]
    assert harness.post(model.script(Fail()), session).is_error
    assert "visits=2 context={}" in next_question(harness, model, session).texts("system")[0]
    assert "visits=1 " in next_question(harness, model, new_id()).texts("system")[0]


def test_file_memory_is_part_of_the_session(harness, model, session):
    use(harness, model, session, "file_memory_write", file_name="a.md", content="kept")
    lost = Call("file_memory_write", {"file_name": "a.md", "content": "lost"})
    assert harness.post(model.script(lost, Fail()), session).is_error
    assert "kept" in use(harness, model, session, "file_memory_read", file_name="a.md")
    assert "kept" not in use(harness, model, new_id(), "file_memory_read", file_name="a.md")
    assert not (harness.project.path / "agent-file-memory").exists()


def test_a_harness_asks_for_all_approvals_at_once(harness, model, session, tmp_path):
    yes, no, free = (tmp_path / name for name in ("yes", "no", "free"))
    prompt = model.script([spend(yes), spend(free, "touch"), spend(no)], "Done.")
    paused = harness.ask(prompt, session)
    assert [approval["arguments"]["path"] for approval in paused["approvals"]] == [
        str(yes),
        str(no),
    ]
    done = harness.ask(None, session, approvals=[answers(paused)[0], answers(paused, False)[1]])
    assert (done["result"], runs(yes), runs(no), runs(free)) == ("Done.", 1, 0, 1)
    assert [role for role, _ in model.saw(prompt)] == ["user", "user", "assistant", *["tool"] * 3]
    assert prompts(history(harness, model, session)) == [prompt]


def test_a_harness_approves_by_its_rules_first(harness, model, session, tmp_path):
    ruled, asked = tmp_path / "rule-ok", tmp_path / "asked"
    prompt = model.script(spend(ruled), [spend(ruled), spend(asked)], "Done.")
    paused = harness.ask(prompt, session)
    assert [approval["arguments"]["path"] for approval in paused["approvals"]] == [str(asked)]
    done = harness.ask(None, session, approvals=answers(paused))
    assert (done["result"], runs(ruled), runs(asked)) == ("Done.", 2, 1)
    assert len(paused["tool_calls"] + done["tool_calls"]) == 3
    assert prompts(history(harness, model, session)) == [prompt]


def test_a_harness_with_tools_of_the_client(harness, model, session, tmp_path):
    def turn(**fields):
        return harness.http.post(f"/turn/{session}", json=fields)

    assert error_code(turn(prompt="hi", client_tools=["todos_add"])) == (400, "invalid_request")
    pick = Call("pick", {"text": "a"})
    prompt = model.script([pick, spend(tmp_path / "spent")], "Done.")
    paused = turn(prompt=prompt, client_tools=["pick"]).json()
    done = turn(approvals=dict.fromkeys(paused["approvals"], True), client_results={pick.id: "red"})
    assert done.json()["text"] == "Done."
    assert sorted(model.asked(prompt)[-1].texts("tool")) == ["red", "spent"]


def test_a_nested_agent_is_counted_and_hides_exceptions(team, model, session):
    task = model.script(Call("explode"), "inner")
    reply = team.ask(model.script(Call("ask", {"task": task}), "outer"), session)
    assert (reply["result"], reply["usage"]["input_tokens"]) == ("outer", 40)
    assert [entry["result"] for entry in reply["tool_calls"]] == ["inner"]
    assert model.saw(task)[-1] == ("tool", "Error: Function failed.")
    failing = model.script(*(Call("explode") for _ in range(3)))
    team.ask(model.script(Call("ask", {"task": failing})), session)
    assert model.asked(failing)[-1].body["tool_choice"] == "none"
    endless = model.script(*(Call("count") for _ in range(MODEL_CALLS + 2)))
    response = team.post(model.script(Call("ask", {"task": endless})), session)
    assert error_code(response) == (502, "model_call_limit")
    assert model.prompts_seen(endless) == [endless]
    assert len(model.asked(endless)) == MODEL_CALLS - 1


def test_a_nested_agent_shares_state_but_keeps_its_own_history(team, model, session):
    tasks = [model.script(Call("add_note", {"text": text})) for text in "abcd"]
    outer = [model.script(Call("keeper", {"task": task})) for task in tasks]
    for prompt in outer:
        team.ask(prompt, session)
    assert model.prompts_seen(tasks[-1]) == tasks[-WINDOW:]
    assert prompts(model.prompts_seen(outer[-1])) == outer[-WINDOW:]
    assert notes(team, model, session) == list("abcd")
    task = model.script()
    use(team, model, new_id(), "keeper", task=task)
    assert model.prompts_seen(task) == [task]


def test_a_workflow_built_in_a_tool_starts_afresh(team, model, session):
    for task in (model.script("flowed"), model.script("flowed")):
        reply = team.ask(model.script(Call("flow", {"task": task})), session)
        assert (reply["tool_calls"][0]["result"], reply["usage"]["input_tokens"]) == ("flowed", 30)
        assert model.prompts_seen(task) == [task]


def test_a_request_that_no_client_can_answer_fails_the_turn(team, model, session):
    assert "oauth_consent_request" in team.post(model.script(Call("sign_in")), session).text
    assert prompts(history(team, model, session)) == []


def test_a_model_may_reuse_call_ids(team, model, session, tmp_path):
    for _ in range(2):
        call = Call("spend", {"path": str(tmp_path / "spent")}, "call_0")
        team.ask(None, session, approvals=answers(team.ask(model.script(call), session)))
    assert next_question(team, model, session).texts("tool") == ["spent", "spent"]
    assert runs(tmp_path / "spent") == 2


def test_bytes_survive_a_snapshot(team, model, session):
    team.ask(model.script(Call("picture")), session)
    assert "data:image/png;base64,AP8Q/w==" in json.dumps(next_question(team, model, session).body)


def test_the_snapshot_stops_growing_and_holds_nothing_private(team, model, session, tmp_path):
    private = {"headers": {"Authorization": "Bearer private-1"}, "context": {"plan": "private-2"}}
    sizes = []
    for _ in range(WINDOW + 2):
        calls = [spend(tmp_path / "x"), spend(tmp_path / "y")]
        paused = team.ask(
            model.script(Call("keeper", {"task": model.script()}), calls), session, **private
        )
        assert "private-" not in snapshot(team, session)
        team.ask(None, session, approvals=answers(paused), **private)
        assert "private-" not in snapshot(team, session)
        native = json.dumps(json.loads(snapshot(team, session))["native"])
        sizes.append(native.count(","))  # not bytes: counters gain digits
    assert sizes[0] < sizes[WINDOW - 1] == sizes[-1]


def test_sessions_outlive_edits_to_the_agent(team, model, tmp_path):
    first = model.script(Call("add_note", {"text": "milk"}))
    team.ask(first, "old")
    asked = {
        name: model.script(spend(tmp_path / name, name), "Done.") for name in ("spend", "retired")
    }
    paused = {name: team.ask(prompt, name) for name, prompt in asked.items()}
    team.ask(model.script(), "misfit")
    saved = json.loads(snapshot(team, "misfit"))["native"]
    replace_state(team, "misfit", saved | {"messages": {}})
    team.restart(EDITED="2")
    question = next_question(team, model, "old")
    assert (question.texts("user")[0], "main2" in question.texts("system")[0]) == (first, True)
    assert notes(team, model, "old") == ["milk"]
    assert use(team, model, "old", "count") == "count=1"
    for name, reply in paused.items():
        assert team.ask(None, name, approvals=answers(reply))["result"] == "Done.", name
        assert runs(tmp_path / name) == (name != "retired")
        assert prompts(history(team, model, name)) == [asked[name]]
    assert error_code(team.post(model.script(), "misfit")) == (409, "session_incompatible")


def test_an_agent_from_the_quick_start(serve, model, session, tmp_path):
    server, held = (
        serve(render("maf", "sqlite").with_agent("quick_start"), AGENT_HISTORY_TURNS=2),
        tmp_path / "held",
    )
    blocked = server.post_later(model.script(Call("block", {"path": str(held)})))
    wait_for(lambda: runs(held))
    server.ask(model.script(), session)
    second = model.script(Call("get_weather", {"location": "Oslo"}), "a private answer")
    assert server.ask(second, session)["result"] == "a private answer"
    assert history(server, model, session) == [second]
    question = model.asked(second)[-1]
    assert question.texts("tool") == ["Error: Function failed."]
    assert question.body.keys().isdisjoint({"store", "previous_response_id"})
    held.unlink()
    assert blocked.result().status_code == 200
    assert "a private answer" not in server.log
    assert "Warning" not in server.log


@pytest.mark.parametrize("provider", ["anthropic", "bedrock"])
def test_a_client_with_a_short_default_gets_room_to_answer(serve, provider):
    model = Model()
    with scripted_model(model, provider) as environment:
        server = serve(render("maf", provider=provider).with_agent("limits"), **environment)
        server.ask(model.script(Call("brief", {"task": "a"}), Call("free", {"task": "b"})))
    limits = [
        q.body.get("max_tokens") or q.body["inferenceConfig"]["maxTokens"] for q in model.questions
    ]
    assert limits == [8192, 50, 8192, 8192, 8192]


def test_what_sessions_would_share_or_lose_is_refused():
    reasons = refusals(render("maf", "sqlite").with_agent("refused"))
    expected = {
        "workflow of objects": "No request can make the input",
        "agent of another kind": "A Remote cannot be served",
        "approval in a nested workflow": "'clear_notes' needs approval",
        "conversation": "fixed `conversation_id`",
        "conversation in the body": "fixed `conversation`",
        "memory elsewhere": "disable_file_memory=True",
        "memory with no extra": "needs the extra `memory`",
        "todos in files": "TodoProvider keeps its state outside",
        "background agents": "BackgroundAgentsProvider keeps its state outside",
        "shared files": "file_access_session_scoped=True",
        "nested approval": "'clear_notes' needs approval",
        "one history for two": "a source_id of its own",
    }
    assert reasons.pop("history in files") is None
    assert reasons.pop("history as a log") is reasons.pop("files to read") is None
    assert {name: text for name, text in reasons.items() if expected[name] not in str(text)} == {}
