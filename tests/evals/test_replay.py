"""Real conversations, saved as cases and replayed: in six frameworks, and on five wires."""

import base64
import json
import shutil
from types import SimpleNamespace

import pytest
import yaml

from tests.extras.services import bearer
from tests.harness import Call, Model, Server, new_id, render, say, wait_for
from tests.harness.files import png, upload
from tests.harness.projects import AGENTS
from tests.harness.scripted import scripted_model
from tests.harness.stores import store_variables

pytestmark = pytest.mark.xdist_group("replay")
ANA, BO, OLGA = "anastasia", "bohumil", "olga"
KEYS = {user: f"the-key-of-{number}-123456" for number, user in enumerate((ANA, BO, OLGA))}
MAIN = """
from app import agent, consulting, refunds
from app.server import create_app, current_turn

def before(turn):
    turn.context["notes so far"] = turn.shared.get("notes")

app = create_app(
    {"notes": agent.build_agent, "expert": consulting.build_agent, "desk": refunds.build_agent},
    approvers={"refund?": "manager"},
    before_turn=before,
    after_turn=lambda turn, reply: open("after", "a").write(f"{turn.context}\\n"),
)
"""
PAIRS = [
    ("strands", "bedrock"),
    *(
        pytest.param(pair, marks=pytest.mark.all_pairs)
        for pair in [
            ("openai-agents", "openai"),
            ("adk", "gemini"),
            ("langgraph", "anthropic"),
            ("autogen", "openai"),
            ("maf", "azure-openai"),
        ]
    ),
]


def converse(server, model, paid):
    """Gives each conversation's session, by the name of its case."""
    sessions = {name: new_id() for name in ("notes", "denied", "expert", "desk", "asking")}

    def ask(name, *steps, agent=None, **fields):
        prompt = model.script(*steps) if steps else None
        headers = bearer(KEYS[ANA])
        return server.ask(prompt, sessions[name], headers, agent=agent or name, **fields)

    def answer(name, paused, agent=None, **said):
        return ask(name, agent=agent, approvals=[{"id": paused["approvals"][0]["id"], **said}])

    files = [upload("a.png", png()), upload("b.txt", "Žluť\r\nno: 12:30".encode())]
    both = [Call("add_note", {"text": "buy milk"}), Call("whoami")]
    ask("notes", say("On it.", *both), "Noted.", context={"plan": "pro"})
    ask("notes", Call("list_notes"), "One:\n  - milk ")
    ask("denied", "Seen.", agent="notes", files=files)
    answer("notes", ask("notes", Call("clear_notes"), "Gone."), approved=True)
    paused = ask("denied", Call("clear_notes"), "Kept.", agent="notes")
    answer("denied", paused, "notes", approved=False, reason="Not yet")

    framework, question = server.project.framework, model.script("It is 42.")
    arguments = {"request" if framework == "adk" else "question": question}
    ask("expert", Call("consult", arguments), "They say 42.")

    inner = model.script("Helped.")
    task = {"adk": "request", "autogen": "task", "maf": "task"}.get(framework, "input")
    ask("desk", Call("helper", {task: inner}), "The helper is done.")
    paused = ask("desk", Call("refund", {"path": str(paid), "amount": 9}), "Refunded.")
    decision = {"approved": True, "arguments": {"path": str(paid), "amount": 5}}
    approval = f"/approvals/{paused['approvals'][0]['id']}"
    server.http.post(approval, json=decision, headers=bearer(KEYS[BO])).raise_for_status()
    wait_for(lambda: server.session(sessions["desk"], headers=bearer(KEYS[ANA])).json()["turn"] > 2)
    if framework in ("strands", "langgraph"):  # whose tools may ask a question themselves
        paused = ask("asking", Call("haggle", {"path": str(paid)}), "Agreed.", agent="desk")
        answer("asking", paused, "desk", answer=7)
    else:
        del sessions["asking"]
    return sessions


@pytest.fixture(scope="module", params=PAIRS, ids="-".join)
def saved(request):
    framework, provider = request.param
    project = render(framework, "sqlite", provider, extras=("console", "evals")).copy()
    for file in (
        f"{framework}/consulting.py",
        f"{framework}/refunds.py",
        "refunding.py",
        "probes.py",
    ):
        shutil.copy(AGENTS / file, project.path / "app")
    (project.path / "app/main.py").write_text(MAIN)
    model, folder = Model(), project.path / "tests/cases"
    variables = store_variables("sqlite")
    variables |= {"AGENT_OPENAI_API": "responses"} if framework == "openai-agents" else {}
    users = {"AGENT_AUTH": "api-key", "AGENT_ROLES": f"{BO}:manager,{OLGA}:operator"}
    users["AGENT_API_KEYS"] = ",".join(map(":".join, KEYS.items()))
    with scripted_model(model, provider) as environment:
        server = Server(project, **environment | variables | users)
        try:
            sessions = converse(server, model, project.path / "paid")
            for name, session in sessions.items():
                path = f"/admin/cases/{session}?user={ANA}"
                assert server.http.get(path, headers=bearer(KEYS[ANA])).status_code == 403
                response = server.http.get(path, headers=bearer(KEYS[OLGA]))
                assert response.status_code == 200, response.text
                assert response.headers["content-disposition"].startswith("attachment")
                (folder / f"{name}.yaml").write_bytes(response.content)
        finally:
            server.kill()
    return SimpleNamespace(project=project, folder=folder, sessions=sessions, variables=variables)


def contents(project):
    files = (path for path in project.path.rglob("*") if path.is_file())
    return {path: path.read_bytes() for path in files if "__pycache__" not in path.parts}


def test_a_case_holds_the_conversation_and_nobodys_name_or_key(saved):
    text = "".join(path.read_text() for path in saved.folder.iterdir())
    for private in (ANA, BO, *KEYS.values(), *saved.sessions.values()):
        assert private not in text
    first, second, *_ = yaml.safe_load((saved.folder / "notes.yaml").read_text())["turns"]
    image, note = yaml.safe_load((saved.folder / "denied.yaml").read_text())["turns"][0]["files"]
    assert base64.b64decode(image["base64"]).startswith(b"\x89PNG")
    assert note["text"] == "Žluť\r\nno: 12:30"
    assert (first["steps"][0]["says"], second["output"]) == ("On it.", "One:\n  - milk ")
    assert "add_note" in first["steps"][0]["tools"] and "tools" not in second["steps"][0]


def test_it_replays_with_no_difference_and_no_effect(saved):
    before = contents(saved.project)
    # With no key for the callers or the model, as in CI.
    done = saved.project.run("replay", **saved.variables, AGENT_AUTH="api-key")
    assert done.stdout.endswith(f"\n{len(saved.sessions) + 1} same\n"), done.stdout + done.stderr
    assert done.returncode == 0
    assert contents(saved.project) == before  # no refund, and no after_turn


def test_what_a_tool_wrote_is_written_again(saved):
    shown = 'turn.context["notes so far"] = turn.shared.get("notes")'
    project = saved.project.edited("app/main.py", shown, 'print(turn.shared.get("notes"))')
    printed = project.run("replay", "notes", **saved.variables).stdout
    assert printed.splitlines() == ["None", *["['buy milk']"] * 3, "1 same"]


def test_a_change_is_shown_once_and_real_tools_run_only_when_asked(saved):
    project = saved.project.edited("app/agent.py", "a helpful assistant", "a terse assistant")
    tools = project.path / "app/tools.py"
    tools.write_text(tools.read_text().replace("Saved.", "Stored.").replace("List the", "Show the"))
    done = project.run("replay", "--run-tools", "--report", "out.json", **saved.variables)
    assert done.returncode == 1, done.stderr
    changes = [line for line in done.stdout.splitlines() if line.startswith("+")]
    assert sum("a terse assistant" in line for line in changes) == 1, done.stdout
    assert sum("Show the saved notes" in line for line in changes) == 1
    assert "what add_note gives, in notes (turn 1), starter (turn 1)" in done.stdout
    verdicts = json.loads((project.path / "out.json").read_text())
    same = {name for name, (status, _) in verdicts.items() if status == "same"}
    assert same == saved.sessions.keys() - {"notes", "denied"}, done.stdout
    paid = (saved.project.path / "paid").read_text().splitlines()
    assert [json.loads(line)[0] for line in paid].count(5) == 2
