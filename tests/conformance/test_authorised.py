"""A call that needs a role runs only after someone else with that role has approved it."""

import json
import shutil

import pytest

from tests.conformance.steps import answers, runs
from tests.conftest import starting_servers
from tests.harness import Call, Fail, error_code, render, wait_for
from tests.harness.projects import AGENTS

STORES = {
    "strands": "postgres",
    "openai-agents": "redis",
    "adk": "agentcore",
    "langgraph": "sqlite",
    "autogen": "memory",
    "maf": "sqlite",
}
SETTINGS = {
    "AGENT_AUTH": "api-key",
    "AGENT_API_KEYS": "ana:key-of-ana,mia:key-of-mia,max:key-of-max,ben:key-of-ben",
    "AGENT_USER_DAILY_TOKENS": 23 * 15,  # a model call takes 15
    "AGENT_ROLES": "ana:manager,mia:manager,max:manager",
}
MIA, MAX, BEN = ({"Authorization": f"Bearer key-of-{name}"} for name in ("mia", "max", "ben"))
TASK = {"adk": "request", "autogen": "task", "maf": "task"}


@pytest.fixture(
    scope="module",
    params=[
        pytest.param(each, id="-".join(each), marks=pytest.mark.xdist_group("-".join(each)))
        for each in STORES.items()
    ],
)
def desk(request, model):
    project = render(*request.param).with_agent("refunds")
    shutil.copy(AGENTS / "staff_main.py", project.path / "app/main.py")
    shutil.copy(AGENTS / "refunding.py", project.path / "app")
    with starting_servers(model) as start:
        server = start(project, **SETTINGS)
        server.http.headers["Authorization"] = "Bearer key-of-ana"
        yield server


@pytest.fixture
def ledger(tmp_path):
    return tmp_path / "ledger"


def refund(ledger, amount):
    return Call("refund", {"path": str(ledger), "amount": amount})


def paid(ledger):
    return sorted(map(json.loads, ledger.read_text().splitlines())) if ledger.exists() else []


def inbox(server, session):
    listed = server.http.get("/approvals", headers=MIA).json()["approvals"]
    return [each for each in listed if each["session_id"] == session]


def decide(server, approval, headers=MIA, **verdict):
    body = {"approved": True} | verdict
    return server.http.post(f"/approvals/{approval['id']}", json=body, headers=headers)


def ended(server, session):
    return wait_for(lambda: not (read := server.session(session).json())["running"] and read)


def calls_in(transcript):
    return [call for message in transcript["messages"] for call in message.get("tool_calls", ())]


def test_a_call_runs_only_after_another_with_its_role_approved_it(desk, model, session, ledger):
    paused = desk.ask(model.script(refund(ledger, 500), "Done."), session)
    [approval] = paused["approvals"]
    assert (approval["kind"], approval["role"]) == ("approval", "manager")
    assert error_code(desk.post(None, session, approvals=answers(paused))) == (403, "forbidden")
    assert error_code(decide(desk, approval, None)) == (403, "forbidden")
    assert [each["id"] for each in inbox(desk, session)] == [approval["id"]] and not paid(ledger)
    edit = refund(ledger, 400).arguments
    assert decide(desk, approval, arguments=edit).status_code == 202
    read = ended(desk, session)
    assert read["messages"][-1]["content"] == "Done."
    assert paid(ledger) == [[400, "ana", "mia", None]]
    assert [(call["arguments"], call["decided_by"]) for call in calls_in(read)] == [(edit, "mia")]
    assert error_code(decide(desk, approval, MAX)) == (409, "approval_used")
    assert inbox(desk, session) == []


def test_a_call_that_needs_no_role_does_not_pause(desk, model, session, ledger):
    assert desk.ask(model.script(refund(ledger, 5)), session)["status"] == "completed"
    assert paid(ledger) == [[5, "ana", None, "key-of-ana"]]


def test_each_of_several_calls_has_its_own_approver(desk, model, session, ledger, tmp_path):
    spend = Call("spend", {"path": str(tmp_path / "spent")})
    prompt = model.script([refund(ledger, 200), refund(ledger, 300), spend], "Done.")
    desk.ask(prompt, session)
    asked = []
    while waiting := inbox(desk, session):  # LangGraph asks for its own gate's first
        asked.append(amount := waiting[0]["arguments"].get("amount", 0))
        verdict = {} if amount else {"approved": False, "reason": "Too soon."}
        assert decide(desk, waiting[0], MAX if amount == 300 else MIA, **verdict).is_success
        ended(desk, session)
    assert sorted(asked) == [0, 200, 300] and not runs(tmp_path / "spent")
    assert paid(ledger) == [[200, "ana", "mia", None], [300, "ana", "max", None]]
    assert "Too soon." in str(model.saw(prompt))


def test_a_call_that_the_agent_gates_too_is_asked_for_once(desk, model, session, ledger):
    paused = desk.ask(model.script(Call("spend", {"path": str(ledger)}), Fail()), session)
    assert decide(desk, *paused["approvals"]).status_code == 202
    read = ended(desk, session)
    assert (runs(ledger), read["last_error"]["code"]) == (1, "turn_failed")
    assert [call["decided_by"] for call in calls_in(read)] == ["mia"]  # although its turn failed


def test_arguments_that_the_rule_cannot_judge_never_run(desk, model, session, ledger):
    prompt = model.script(refund(ledger, "5000"))
    if (reply := desk.ask(prompt, session))["approvals"]:
        assert error_code(desk.post(None, session, approvals=answers(reply)))[0] == 403
    assert not paid(ledger)


def test_a_helpers_call_waits_too_or_does_not_run(desk, model, session, ledger):
    framework, task = desk.project.framework, model.script(refund(ledger, 500), "Helped.")
    prompt = model.script(Call("helper", {TASK.get(framework, "input"): task}), "Done.")
    reply = desk.ask(prompt, session)
    assert not paid(ledger)
    if framework in ("adk", "maf"):  # which cannot pause in there
        assert "did not run" in model.saw(task)[-1][1]
        return
    assert decide(desk, *reply["approvals"]).status_code == 202
    assert ended(desk, session)["messages"][-1]["content"] == "Done."
    assert paid(ledger) == [[500, "ana", "mia", None]]


def test_an_approved_call_may_go_on_to_ask_its_user(desk, model, session, ledger):
    if desk.project.framework not in ("strands", "langgraph"):
        pytest.skip("its tools cannot ask")
    paused = desk.ask(model.script(Call("haggle", {"path": str(ledger)})), session)
    assert decide(desk, *paused["approvals"]).status_code == 202
    [question] = ended(desk, session)["approvals"]
    assert (question["question"], question.get("role")) == ("How much?", None)
    desk.ask(None, session, approvals=[{"id": question["id"], "answer": 7}])
    assert paid(ledger) == [[7, "ana", "mia", "key-of-ana"]]


def test_the_budget_counts_a_helpers_calls(desk, model):
    statuses, before = [], len(model.questions)
    for _ in range(9):
        helper = Call("helper", {TASK.get(desk.project.framework, "input"): model.script()})
        statuses.append(desk.post(model.script(helper), headers=BEN).status_code)
    assert (statuses, len(model.questions) - before) == ([200] * 7 + [429] * 2, 23)
