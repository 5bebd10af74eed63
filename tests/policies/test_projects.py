"""`approvers` in rendered projects: the guide, a rollout, and tools that are hard to reach."""

import json
import os
import subprocess
import sys

import pytest

from tests.conformance.steps import answers, notes, runs, use
from tests.conformance.test_authorised import MIA, SETTINGS, decide, ended, inbox
from tests.extras.services import MCP_SCRIPT, with_extras
from tests.harness import FRAMEWORKS, Call, Gate, error_code, new_id, render, sampling, wait_for
from tests.harness.stores import store_variables
from tests.release.projects import SECOND, released_project
from tests.tooling.test_manual import blocks

ANA = {"Authorization": "Bearer key-of-ana"}


def with_approvers(project, **rules):
    return project.edited("app/main.py", "(build_agent)", f"(build_agent, approvers={rules})")


def test_the_guide(serve):
    project = render().copy()
    (project.path / ".env").write_text(blocks("guides/staff.md", "ini")[0])
    (project.path / "app/main.py").write_text(blocks("guides/staff.md", "python")[0])
    server, log = serve(project, ["--demo"]), project.path / "audit.log"

    def run(number, **variables):
        command = blocks("guides/staff.md", "sh")[number].replace(
            "http://127.0.0.1:8080", server.url
        )
        return json.loads(
            subprocess.check_output(["sh", "-c", command], env=os.environ | variables)
        )

    assert run(0)["approvals"][0]["role"] == "manager"
    assert run(2, ID=run(1)["approvals"][0]["id"])["status"] == "running"
    wait_for(lambda: log.exists() and log.read_text() == "ana paused\nana completed\n")
    offices = [server.http.get("/office", headers=key) for key in (ANA, MIA)]
    assert (offices[0].status_code, offices[1].json()) == (403, "mia")
    said = [server.ask(f"remember: {'a' * size}", None, ANA)["status"] for size in (20, 21)]
    assert said == ["completed", "paused"]


def test_a_rollout_from_the_last_release(serve, model):
    store = store_variables("sqlite")
    old = serve(released_project(SECOND, "strands", "sqlite"), AGENT_KEY_PREFIX="key-of-", **store)
    old.http.headers.update(ANA)
    use(old, model, earlier := new_id(), "add_note", text="milk")
    stored = old.ask(model.script(Call("clear_notes")), earlier)
    new = serve(with_approvers(render(store="sqlite"), clear_notes="manager"), **SETTINGS, **store)
    new.http.headers.update(ANA)
    fresh = new.ask(model.script(Call("clear_notes")), later := new_id())
    for session, paused in ((earlier, stored), (later, fresh)):
        [approval] = inbox(new, session)
        refusals = [each.post(None, session, approvals=answers(paused)) for each in (old, new)]
        assert [error_code(each)[1] for each in refusals] == ["session_incompatible", "forbidden"]
        assert decide(new, approval, MIA).status_code == 202
        ended(new, session)
        assert notes(old, model, session) == []


@pytest.mark.parametrize(
    "framework", [pytest.param(name, marks=sampling.marks(name == "adk")) for name in FRAMEWORKS]
)
def test_a_tool_of_an_mcp_server(serve, model, framework, tmp_path):
    entry = {"command": sys.executable, "args": [MCP_SCRIPT], "tools": ["pid"]}
    (config := tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": {"local": entry}}))
    project = with_approvers(with_extras(framework), local_pid="manager")
    server, session = serve(project, AGENT_MCP_CONFIG=config, **SETTINGS), new_id()
    server.http.headers.update(ANA)
    paused = server.ask(model.script(Call("local_pid"), "Done."), session)
    assert decide(server, *paused["approvals"]).status_code == 202
    *_, result, said = ended(server, session)["messages"]
    assert result["content"].isdigit() and said["content"] == "Done."


def test_an_approved_job_outlives_its_process_and_is_charged_once(serve, model, tmp_path):
    project = render("strands", "sqlite", protocols=("responses", "a2a"), extras=("jobs",))
    settings = SETTINGS | {"AGENT_LEASE_SECONDS": 2, "AGENT_USER_DAILY_TOKENS": 5 * 15}
    server = serve(with_approvers(project.with_agent("probe"), touch="manager"), **settings)
    touch, gate = Call("touch", {"path": str(effect := tmp_path / "effect")}), Gate()
    prompt = model.script(touch, Call("count"), Call("count"), gate, "Done.")
    assert decide(server, *server.ask(prompt, "s", ANA)["approvals"]).status_code == 202
    gate.wait()
    server.restart()
    server.http.headers.update(ANA)
    read = ended(server, "s")
    gate.open()
    assert (read["messages"][-1]["content"], runs(effect)) == ("Done.", 1)
    assert read["messages"][1]["tool_calls"][0]["decided_by"] == "mia"
    assert [server.post("Hi").status_code for _ in range(2)] == [200, 429]


def test_a_langgraph_node_that_runs_tools_itself(serve, model, tmp_path):
    project = with_approvers(
        render("langgraph").with_agent("refunds_by_hand"), **{"touch?": "manager"}
    )
    server, session, effect = serve(project, **SETTINGS), new_id(), tmp_path / "effect"
    server.http.headers.update(ANA)
    paused = server.ask(model.script(Call("touch", {"path": str(effect)})), session)
    assert not runs(effect) and decide(server, *paused["approvals"]).status_code == 202
    ended(server, session)
    server.post(model.script(Call("tap", {"path": str(effect)})), session)
    assert runs(effect) == 1


def test_adk_refuses_a_step_that_it_would_not_stop_at(model):
    project = with_approvers(render("adk"), pay="manager")
    (project.path / "app/agent.py").write_text(
        "from google.adk.workflow import Workflow\n"
        "def pay(node_input: str) -> str: return 'paid'\n"
        "def build_agent(): return Workflow(name='shop', edges=[('START', pay)])\n"
    )
    refused = project.run("serve", PORT=0, timeout=60, **model.environment)
    assert refused.returncode and "require_confirmation=True" in refused.stderr
