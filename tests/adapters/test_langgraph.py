"""Hand-built graphs, subgraphs and pasted agents on the LangGraph adapter."""

import shutil

import pytest

from tests.adapters.inspection import refusals, replace_state, snapshot
from tests.conformance.steps import answers, runs
from tests.harness import ROOT, Call, Fail, error_code, new_id, render, usage_of, wait_for

pytestmark = pytest.mark.xdist_group("langgraph-adapter")
WINDOW, MODEL_CALLS = 3, 5
LIMITS = {"AGENT_HISTORY_TURNS": WINDOW, "AGENT_MAX_MODEL_CALLS": MODEL_CALLS}


def project(agent):
    made = render("langgraph", "sqlite").with_agent(agent)
    shutil.copy(ROOT / "tests/agents/contract_main.py", made.path / "app/main.py")
    return made


@pytest.fixture(scope="module")
def team(serve_module):
    server = serve_module(project("team"), AGENT_AUTH="none", **LIMITS)
    server.http.headers["Authorization"] = "Bearer secret-token"
    return server


@pytest.fixture(scope="module")
def pasted(serve_module):
    made = project("quick_start").edited("app/main.py", "server.add(Shouting(), app)", "")
    return serve_module(made, **LIMITS)


@pytest.fixture
def session():
    return new_id()


@pytest.fixture
def to(model):
    """A scripted prompt that the team's graph gives to this node."""
    return lambda node, *steps: model.script(*steps, prompt=f"{node} {new_id()}")


def spend(path):
    return Call("spend", {"path": str(path)})


def test_a_subgraph_reports_only_what_is_new(team, model, to, session):
    first, second = to("worker", Call("explode"), "one"), to("worker", "two")
    [failed] = team.ask(first, session)["tool_calls"]
    assert failed["result"] == "Error: the tool failed with ValueError."
    reply = team.ask(second, session)
    assert (reply["result"], reply["tool_calls"]) == ("two", [])
    assert [role for role, _ in model.saw(second)] == [
        *("user", "assistant", "tool", "assistant", "user")
    ]


def test_custom_state_and_bytes_survive(team, to, session):
    assert team.ask(to("visit"), session)["result"] == "[][]"
    assert team.ask(to("visit"), session)["result"] == (
        r"[Visit(day=datetime.date(2020, 1, 2), photo=b'\xff')][{'audio': b'\x00\xff'}]"
    )
    assert team.ask(to("visit"), new_id())["result"] == "[][]"


def test_a_subgraph_keeps_a_windowed_history_of_its_own(team, model, to, session):
    prompts = [to("diary") for _ in range(WINDOW + 1)]
    for prompt in prompts:
        team.ask(prompt, session)
    assert model.prompts_seen(f"entry {prompts[-1]}") == [f"entry {p}" for p in prompts[1:]]
    team.ask(other := to("diary"), new_id())
    assert model.prompts_seen(f"entry {other}") == [f"entry {other}"]


def test_the_window_counts_prompts_and_no_subgraph_revives_old_ones(team, model, to, session):
    prompts = [to(node) for node in ("lasting", "worker", "reflect", "worker", "lasting")]
    for prompt in prompts:
        team.ask(prompt, session)
    assert model.prompts_seen(prompts[-1]) == [prompts[2], "Check that.", *prompts[3:]]


@pytest.mark.parametrize("node", ["worker", "batch"])
def test_approvals_in_a_subgraph(team, model, to, session, tmp_path, node):
    yes, no, free = (tmp_path / name for name in ("yes", "no", "free"))
    prompt = to(node, [spend(no), Call("touch", {"path": str(free)}), spend(yes)], "Done.")
    paused = team.ask(prompt, session)
    decisions = [
        {"id": each["id"], "approved": each["arguments"]["path"] == str(yes)}
        for each in paused["approvals"]
    ]
    done = team.ask(None, session, approvals=decisions)
    assert (done["result"], runs(yes), runs(no), runs(free)) == ("Done.", 1, 0, 1)
    assert len(paused["tool_calls"] + done["tool_calls"]) == 3
    assert [role for role, _ in model.saw(prompt)] == ["user", "assistant", *["tool"] * 3]


def test_a_write_beside_a_paused_call_survives(team, model, to, session, tmp_path):
    team.ask(to("notes", Call("add_note", {"text": "old"})), session)
    calls = [Call("clear_notes"), spend(tmp_path / "spent")]
    prompt = to("notes", calls, Call("add_note", {"text": "new"}), Call("list_notes"))
    team.ask(None, session, approvals=answers(team.ask(prompt, session)))
    assert model.saw(prompt)[-1] == ("tool", '["new"]')


@pytest.mark.parametrize("node", ["notes", "batch"])
def test_a_subgraphs_exchange_outlasts_a_failed_resume(team, model, to, session, tmp_path, node):
    first = Call("add_note", {"text": "a"}) if node == "notes" else Call("explode")
    prompt = to(node, first, [Call("add_note", {"text": "b"}), spend(tmp_path / "spent")], Fail())
    assert team.post(None, session, approvals=answers(team.ask(prompt, session))).is_error
    team.ask(later := to("notes", Call("list_notes")), session)
    seen = model.saw(later)
    assert (seen[0], seen[5], runs(tmp_path / "spent")) == (("user", prompt), ("tool", "spent"), 1)
    assert seen[-1] == ("tool", '["a", "b"]' if node == "notes" else "[]")


def test_a_graph_that_misses_a_store_is_told_of_the_extra(team, to, session):
    response = team.post(to("recall"), session)
    assert error_code(response) == (502, "turn_failed")
    assert "the extra `memory`" in response.text


def test_a_background_job_may_take_more_steps_than_langgraphs_default(serve, to, session):
    reply = serve(project("team")).stream(to("spin"), session, background=True)[-1]
    assert reply.get("turn") == 1, reply


def test_with_no_users_a_helpers_thread_is_each_sessions_own(team, model, to, session):
    first, other, second = (to("minutes") for _ in range(3))
    for prompt, where in (first, session), (other, new_id()), (second, session):
        team.ask(prompt, where)
    assert model.prompts_seen(f"entry {second}") == [f"entry {first}", f"entry {second}"]


def test_a_batch_of_approvals_with_a_client_tool(team, model, to, session, tmp_path):
    pick = Call("pick", {"text": "a"})
    prompt = to("batch", [pick, spend(tmp_path / "spent")], "Both.")
    body = {"prompt": prompt, "client_tools": ["pick"]}
    paused = team.http.post(f"/turn/{session}", json=body).json()
    assert [call["id"] for call in paused["client_calls"]] == [pick.id]
    body = {"approvals": dict.fromkeys(paused["approvals"], True), "client_results": {pick.id: "b"}}
    done = team.http.post(f"/turn/{session}", json=body).json()
    assert (done["text"], done["results"][pick.id], runs(tmp_path / "spent")) == ("Both.", "b", 1)


def test_an_agent_inside_a_tool(team, model, to, session, tmp_path):
    task = model.script(Call("explode"), spend(tmp_path / "spent"), "inner answer")
    paused = team.ask(to("worker", Call("delegate", {"task": task}), "outer answer"), session)
    assert [each["tool"] for each in paused["approvals"]] == ["spend"]
    assert paused["usage"] == usage_of(3)
    done = team.ask(None, session, approvals=answers(paused))
    assert (done["result"], runs(tmp_path / "spent")) == ("outer answer", 1)
    results = {call["tool"]: call["result"] for call in done["tool_calls"]}
    assert results == {"delegate": "inner answer", "spend": "spent"}
    assert "secret-in-exception" not in str(model.saw(task))
    endless = model.script(*(Call("explode") for _ in range(MODEL_CALLS * 2)))
    response = team.post(to("worker", Call("delegate", {"task": endless})), session)
    assert error_code(response) == (502, "model_call_limit")
    assert len(model.asked(endless)) == MODEL_CALLS - 1


@pytest.mark.parametrize("approved", [True, False])
def test_a_nodes_own_interrupt(team, to, session, approved):
    paused = team.ask(to("ask"), session)
    [asked] = paused["approvals"]
    assert (asked["tool"], asked["arguments"]) == ("interrupt", {"value": "Go on?"})
    done = team.ask(None, session, approvals=answers(paused, approved))
    assert done["result"] == f"answer={approved}"


def test_a_tool_may_pause_a_plain_tool_node_only_when_alone(team, to, session, tmp_path):
    calls = [Call("confirm", {"path": str(tmp_path / "spent")}) for _ in range(3)]
    refused = team.post(to("loop", calls[:2]), session)
    assert error_code(refused) == (502, "turn_failed")
    assert "would run again" in refused.text
    paused = team.ask(to("loop", calls[2], "Done."), session)
    assert team.ask(None, session, approvals=answers(paused))["result"] == "Done."
    assert runs(tmp_path / "spent") == 1


def test_the_snapshot_stops_growing_and_holds_nothing_private(team, to, session, tmp_path):
    sizes = []
    for _ in range(10):
        team.ask(to("diary"), session)
        context = {"key": "secret-context"}
        paused = team.ask(to("batch", spend(tmp_path / "spent")), session, context=context)
        assert "secret-" not in snapshot(team, session)
        team.ask(None, session, approvals=answers(paused), context=context)
        assert "secret-" not in snapshot(team, session)
        sizes.append(len(snapshot(team, session)))
    assert sizes[-1] - sizes[WINDOW] < 50  # counters gain a digit


def test_sessions_outlast_edits_but_not_a_foreign_state(serve, model, to, tmp_path):
    server = serve(project("team"))
    plain, yes, no, removed, lost, *foreign = (new_id() for _ in range(8))
    first = to("worker", Call("touch", {"path": str(tmp_path / "touched")}))
    server.ask(first, plain)
    paused = {s: server.ask(to("worker", spend(tmp_path / s), "Done."), s) for s in (yes, no)}
    calls = [spend(tmp_path / removed), Call("explode")]
    paused[removed] = server.ask(to("worker", calls, "Done."), removed)
    paused[lost] = server.ask(to("ask"), lost)
    for session, state in zip(foreign, ([], {}, {"graphs": {}}), strict=True):
        server.ask(to("worker"), session)
        replace_state(server, session, state)
    changed = {node: server.ask(to(node))["session_id"] for node in ("visit", "lasting")}
    server.restart(EDITED=1)
    for node, word in ("visit", "plain data"), ("lasting", "no longer reads"):
        [warning] = server.ask(to("visit"), changed[node])["warnings"]
        assert word in warning
        assert "warnings" not in server.ask(to("visit"), changed[node])
    assert "warnings" not in server.ask(second := to("worker"), plain)
    assert model.prompts_seen(second) == [first, second]
    assert model.asked(second)[-1].texts("system") == ["New instructions."]
    for session, approved in (yes, True), (no, False), (removed, True):
        done = server.ask(None, session, approvals=answers(paused[session], approved))
        assert (done["result"], runs(tmp_path / session)) == ("Done.", approved)
    response = server.post(None, lost, approvals=answers(paused[lost]))
    assert error_code(response) == (409, "session_incompatible")
    assert server.ask(to("worker", "Not stuck."), lost)["result"] == "Not stuck."
    for session in foreign:
        assert error_code(server.post(to("worker"), session)) == (409, "session_incompatible")


def test_a_pasted_graph_is_windowed_and_keeps_its_state(pasted, model, session):
    prompts = [model.script(Call("count"), "Counted.") for _ in range(WINDOW + 1)]
    for number, prompt in enumerate(prompts, 1):
        reply = pasted.ask(prompt, session)
        assert reply["result"] == "Counted."
        assert [call["result"] for call in reply["tool_calls"]] == [f"count={number}"]
    assert reply["usage"] == usage_of(2)
    assert model.prompts_seen(prompts[-1]) == prompts[1:]
    assert model.asked(prompts[-1])[-1].texts("system") == [f"round {2 * len(prompts)}"]


def test_a_pasted_graph_has_tool_errors_and_a_call_limit(pasted, model, session):
    prompt = model.script(Call("divide", {"a": 1, "b": 0}), "went on")
    assert pasted.ask(prompt, session)["result"] == "went on"
    assert model.saw(prompt)[-1] == ("tool", "Error: the tool failed with ZeroDivisionError.")
    unknown = model.script(Call("teleport"), "went on")
    pasted.ask(unknown, session)
    assert model.saw(unknown)[-1] == ("tool", "Error: there is no tool 'teleport'.")
    endless = model.script(*(Call("count") for _ in range(MODEL_CALLS * 2)))
    response = pasted.post(endless, session)
    assert error_code(response) == (502, "model_call_limit")
    assert len(response.json()["error"]["tool_calls"]) == MODEL_CALLS
    assert len(model.asked(endless)) == MODEL_CALLS


def test_a_pasted_graph_that_blocks_stalls_nobody(pasted, model, session, tmp_path):
    held = tmp_path / "held"
    turn = pasted.post_later(model.script(Call("block", {"path": str(held)})), session)
    wait_for(lambda: runs(held))
    assert pasted.ask(model.script("free"), new_id())["result"] == "free"
    pasted.cancel(session)
    assert error_code(turn.result()) == (409, "cancelled")
    held.unlink()


@pytest.mark.parametrize("extra", [{"instructions": "Rhyme."}, {"client_tools": ["pick"]}])
def test_what_cannot_reach_a_hand_built_model_call_is_refused(pasted, model, session, extra):
    prompt = model.script()
    response = pasted.http.post(f"/turn/{session}", json={"prompt": prompt, **extra})
    assert error_code(response) == (400, "invalid_request")
    assert not model.asked(prompt)


def test_a_pasted_agent_with_no_tools_takes_instructions_and_tools(serve, model, session):
    server = serve(project("quick_start"), PREBUILT=1)
    calls = [Call("shout", {"text": "hi"}), Call("pick", {"text": "a"})]
    prompt = model.script(calls, "Done.")
    body = {"prompt": prompt, "instructions": "Rhyme.", "client_tools": ["pick"]}
    paused = server.http.post(f"/turn/{session}", json=body).json()
    assert paused["results"] == {calls[0].id: "HI ['text']", calls[1].id: None}
    assert model.asked(prompt)[0].texts("system") == ["Be brief.\n\nRhyme."]
    done = server.http.post(f"/turn/{session}", json={"client_results": {calls[1].id: "red"}})
    assert done.json()["text"] == "Done."
    assert model.saw(prompt)[2:] == [("tool", "HI ['text']"), ("tool", "red")]


def test_what_a_snapshot_cannot_hold_is_refused_at_start_up():
    found = refusals(render("langgraph", "sqlite").with_agent("unservable"))
    assert found
    assert {word: text for word, text in found.items() if word not in (text or "")} == {}
