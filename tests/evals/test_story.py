"""The guide's story, and cases in projects of other shapes."""

import re
import shlex
import subprocess

import pytest

from tests.harness import FRAMEWORKS, ROOT, render
from tests.harness.projects import project_environment, run_copier, scratch_folder, template_copy
from tests.harness.stores import store_variables

GUIDE = (ROOT / "docs/guides/test-a-change.md").read_text()
PROVIDERS = ("openai", "azure-openai", "anthropic", "bedrock", "gemini")


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", GUIDE, re.S)


def pytest_in(folder, python, *arguments):
    """pytest is the development environment's, behind the project's own packages."""
    code = f"import sys; sys.path.append({pytest.__path__[0] + '/..'!r}); import pytest; "
    code += "sys.exit(pytest.main())"
    command = [python, "-c", code, "-q", "-k", "test_case", *arguments]
    environment = project_environment(PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def test_the_guide(serve):
    project = render("autogen", "sqlite", extras=("console", "evals")).copy()
    store = store_variables("sqlite")
    server = serve(project, ["--demo"], **store)
    server.ask("What is in my notes?", "s1")
    add, replay, accept, _ = map(shlex.split, re.findall(r"^uv run agent (.*)", GUIDE, re.M))

    added = project.run(*add, **store)
    assert "about to enter your repository" in added.stdout, added.stderr
    assert "exists" in project.run(*add, **store).stderr

    old, new = re.findall(r"^[-+] (.*)", diff := blocks("diff")[0], re.M)
    project = project.edited("app/agent.py", old, new)
    changed = project.run(*replay)
    assert (changed.stdout, changed.returncode) == (diff, 1)

    (project.path / "tests/cases/by-hand.yaml").write_text(blocks("yaml")[0])
    assert project.run(*accept).stdout.endswith("2 accepted, 1 skipped\n")
    starter = project.path / "tests/cases/starter.yaml"
    assert starter.read_text().startswith("# Written by hand")
    starter.write_text(starter.read_text().replace("output: I have", "output: We have"))
    tested = pytest_in(project.path, project.python).stdout
    assert "1 failed, 1 passed, 1 skipped" in tested and "+I have saved that note." in tested
    assert len(GUIDE.split()) < 600


def test_without_the_console_cases_are_written_by_hand():
    project = render("autogen", extras=("evals",)).copy()
    assert "the extra `console`" in project.run("cases", "add", "s1", "--name", "a").stderr
    folder, call = project.path / "tests/cases", "  - calls: [{tool: whoami}]\n"
    (folder / "bad.yaml").write_text("turns:\n- promt: Hi")
    (folder / "no-result.yaml").write_text(f"turns:\n- prompt: Hi\n  steps:\n{call}  - says: Hm")
    (folder / "no-reply.yaml").write_text(
        f"turns:\n- prompt: Hi\n  steps:\n{call}  - {{tool: whoami, result: Ana}}"
    )
    before = (folder / "no-result.yaml").read_text()
    done = project.run("replay", "--accept")
    assert done.stdout.endswith("1 accepted, 2 changed, 1 invalid\n") and done.returncode == 1
    assert "bad.yaml:2: `promt`: there is no such field here" in done.stdout
    assert "a new call of a tool, in no-result (turn 1)\n+ whoami {}" in done.stdout
    assert "a new call to the model, in no-reply (turn 1)" in done.stdout
    assert (folder / "no-result.yaml").read_text() == before


def test_cases_run_in_a_package_that_was_added_to_a_repository():
    folder, starter = scratch_folder() / "repository", render("autogen", extras=("evals",))
    (folder / "src/desk").mkdir(parents=True)
    (folder / "src/desk/__init__.py").touch()
    (folder / "src/desk/bot.py").write_text(
        "from autogen_agentchat.agents import AssistantAgent\n"
        "from autogen_ext.models.openai import OpenAIChatCompletionClient as Client\n"
        "agent = AssistantAgent('bot', Client(model='gpt-4o'))\n"
    )
    answers = {"framework": "autogen", "agent": "desk.bot:agent", "package": "src/desk/serving"}
    run_copier(template_copy(), folder, answers | {"extras": ["evals"]})
    (cases := folder / "src/desk/serving/tests/cases").mkdir()
    (cases / "hi.yaml").write_text("turns:\n- {prompt: Hi, steps: [says: Hello], output: Hello}")
    tested = pytest_in(folder, starter.python, "src/desk/serving/tests")
    assert "1 passed" in tested.stdout and not tested.returncode, tested.stdout + tested.stderr


@pytest.mark.all_pairs
@pytest.mark.parametrize("provider", PROVIDERS)
@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_the_starter_case_passes(framework, provider):
    if (framework, provider) == ("autogen", "gemini"):
        pytest.skip("no project has this pair")
    done = render(framework, provider=provider, extras=("evals",)).run("replay")
    assert done.stdout.endswith("\n1 same\n"), done.stdout + done.stderr


GATED = """
turns:
- prompt: Clear them
  steps: [calls: [tool: clear_notes]]
  waits_for: [clear_notes]
- approvals: [{tool: clear_notes, approved: true}]
  steps: [{tool: clear_notes, result: Cleared.}, says: Gone]
"""
SAVE = """
from app.demo.conversation import Call, Message
from app.demo.offline import go_offline
async def model(question):
    calls = [] if question.messages[-1].role == "tool" else [Call(question.texts("user")[-1], {})]
    return Message("assistant", "" if calls else "Done", calls)
go_offline(model)
from fastapi.testclient import TestClient
from app.main import app

with TestClient(app, base_url="http://127.0.0.1", client=("127.0.0.1", 1)) as http:
    for name in "clear_notes", "whoami":
        reply = http.post("/invocations", json={"prompt": name, "session_id": name[0]}).json()
        for each in reply.get("approvals") or ():
            said = [{"id": each["id"], "approved": True}]
            http.post("/invocations", json={"approvals": said, "session_id": name[0]})
        case = http.get(f"/admin/cases/{name[0]}").raise_for_status()
        open(f"tests/cases/{name}.yaml", "wb").write(case.content)
"""


@pytest.mark.all_pairs
def test_a_gate_that_adk_keeps_inside_the_tool_is_not_taken_from_the_case():
    project = render("adk", "sqlite", "gemini", extras=("console", "evals")).copy()
    environment = project_environment(**store_variables("sqlite"))
    subprocess.run([project.python, "-c", SAVE], cwd=project.path, env=environment, check=True)
    (project.path / "tests/cases/by-hand.yaml").write_text(GATED)
    moved = project.edited(
        "app/agent.py",
        "FunctionTool(clear_notes, require_confirmation=True), whoami",
        "clear_notes, FunctionTool(whoami, require_confirmation=True)",
    )
    told = moved.run("replay").stdout
    assert "what it waits for, in by-hand (turn 1), clear_notes (turn 1)\n- clear_notes" in told
    assert "what it waits for, in whoami (turn 1)\n+ whoami" in told
    assert (told := project.run("replay").stdout).endswith("\n4 same\n"), told


ENCODED = """
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.types import Command
from base64 import b64decode, b64encode
import json
from app.server.extras.evals.case import Case
from app.server.extras.evals.privacy import without, without_secrets

serde, update = JsonPlusSerializer(), {"by": {"ana": 1}, "token": "tk-0123456789"}
kind, data = serde.dumps_typed(Command(update=update, goto="end"))
restores = json.dumps({"result": {"$encoding": kind, "data": b64encode(data).decode()}})
turns = [{"prompt": "Hi", "steps": [{"tool": "t", "restores": restores}]}]
[step] = without_secrets(Case(turns=without({"ana": "[user]"}, turns))).turns[0].steps
print(serde.loads_typed((kind, b64decode(json.loads(step.restores)["result"]["data"]))))
"""


@pytest.mark.all_pairs
def test_langgraphs_encoding_hides_no_name_or_token():
    project = render("langgraph", extras=("console", "evals", "mcp", "memory"))
    told = subprocess.check_output([project.python, "-c", ENCODED], cwd=project.path, text=True)
    assert told == "Command(update={'by': {'[user]': 1}, 'token': '[masked]'}, goto='end')\n"
