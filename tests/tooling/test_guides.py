"""The guides' commands and code run, and the READMEs say only what is so.

The guides on staff, jobs, the console and deployment are run beside those subjects' tests.
"""

import json
import re
import shlex
import subprocess

import pytest
import typer.main
import yaml

from agent_server import cli
from agent_server.template import choices
from app import server as facade
from tests.harness import ROOT, free_port, render
from tests.harness.checks import lint_problems
from tests.harness.projects import (
    clean_environment,
    environment_with,
    run_copier,
    scratch_folder,
    template_copy,
)
from tests.tooling.repositories import run, serving
from tests.tooling.teams import PACKAGE, repository

pytestmark = pytest.mark.xdist_group("guides")
GUIDES = ROOT / "docs/guides"
PAGES = [ROOT / "README.md", *sorted(GUIDES.glob("*.md"))]


def blocks(guide, language):
    return re.findall(rf"```{language}\n(.*?)```", (GUIDES / f"{guide}.md").read_text(), re.S)


def replies(guide, number, url, **variables):
    """What the commands get, in that one of the guide's blocks that use curl."""
    script = [block for block in blocks(guide, "sh") if block.startswith("curl")][number]
    script = script.replace("http://127.0.0.1:8080", url).replace("curl", r"curl -w '\n'")
    environment = clean_environment(NO_PROXY="127.0.0.1", **variables)
    said = subprocess.check_output(["sh", "-ec", script], env=environment)
    return [json.loads(line) for line in said.splitlines()]


def lists_answered(text):
    return {name: yaml.safe_load(value) for name, value in re.findall(r"'(\w+)=(\[.*?\])'", text)}


@pytest.fixture(scope="module")
def starter():
    protocols = lists_answered(blocks("chat-application", "sh")[0])["protocols"]
    return render(store="sqlite", protocols=tuple(protocols))


def test_start_and_then_a_chat_application(serve, starter):
    server = serve(project := starter.copy(), ["--demo"])
    assert "buy milk" in replies("start", 0, server.url)[1]["result"]

    (project.path / ".env").write_text(blocks("chat-application", "ini")[0])
    server.restart()
    [reply] = replies("chat-application", 0, server.url)
    assert '"user": "chat:ana"' in reply["choices"][0]["message"]["content"]
    assert server.post("hi").status_code == 401


def test_tools_state_and_approvals(serve, starter):
    project, files = starter.copy(), ("app/tools.py", "app/agent.py", "tests/test_agent.py")
    for file, code in zip(files, blocks("tools", "python"), strict=True):
        (project.path / file).write_text(code)
    server = serve(project, ["--demo"])

    added, paused = replies("tools", 0, server.url)
    [paid] = replies("tools", 1, server.url, ID=paused["approvals"][0]["id"])

    assert (added["tool_calls"][0]["result"], paused["status"]) == ("The total is 2.5.", "paused")
    assert paid["tool_calls"][0]["result"] == "local paid 2.5."
    assert "must be above zero" in server.ask('call add_to_total {"amount": -1}')["result"]
    assert lint_problems(project) == ""
    python = environment_with(*project.requirements, "pytest")
    assert "1 passed" in run(python, "-m", "pytest", "tests/test_agent.py", cwd=project.path)


THEIR_AGENT = """
from strands import Agent
from strands.models.openai import OpenAIModel

def build():
    return Agent(model=OpenAIModel(model_id="gpt-5"), system_prompt=__name__)

graph = build()
"""


def test_several_agents_in_their_own_application(model, starter):
    home = repository(agent=THEIR_AGENT)
    answers = {"agent": "helpdesk.support:graph", "package": PACKAGE, "extras": []}
    run_copier(template_copy(), home, answers)
    main, api = blocks("add", "python")
    (home / "src/helpdesk/billing.py").write_text(THEIR_AGENT)
    (home / PACKAGE / "main.py").write_text(main)
    (home / "src/api.py").write_text(f"{api}\napi.get('/ping')(lambda: 'theirs')\n")
    command = starter.python, "-m", "uvicorn", "api:api", "--app-dir", "src"

    with serving(*command, port=(port := free_port()), cwd=home, **model.environment) as http:
        [reply] = replies("add", 0, f"http://127.0.0.1:{port}/bot")
        assert http.get(f"/bot/sessions/{reply['session_id']}").json()["agent"] == "billing"


def test_each_command_has_flags_and_answers_that_exist():
    text = "".join(page.read_text() for page in PAGES)
    lines = re.findall(r"^scripts/(?:agent-server )?((?:new|add|update) .*)", text, re.M)
    given = [lists_answered(line) for line in text.splitlines()]
    for name, *arguments in (shlex.split(line, comments=True) for line in lines):
        command = typer.main.get_command(cli.app).commands[name]
        given.append(cli._answers(command.make_context(name, arguments)))

    assert len(lines) > 5
    for answers in given:
        for name in answers.keys() & choices().keys():
            values = [answers[name]] if isinstance(answers[name], str) else answers[name]
            assert set(values) <= set(choices()[name])


def test_the_readme_lists_every_choice():
    readme = (ROOT / "README.md").read_text()
    for name, values in choices().items():
        listed = re.search(rf"^\| `{name}` \|(.*)", readme, re.M)[1]
        assert sorted(re.findall(r"`(.*?)`", listed)) == sorted(values)


def test_each_claim_against_the_peers_names_a_test():
    section = (ROOT / "README.md").read_text().partition("## Against")[2].partition("\n## ")[0]
    rows = [line.split(" | ") for line in section.splitlines() if line.startswith("|")][2:]

    assert len(rows) > 4
    for _, ours, *_ in rows:
        name = re.fullmatch(r"\[.*\]\[(test_\w+)\]", ours)[1]
        path = re.search(rf"^\[{name}\]: (\S+)", section, re.M)[1]
        assert f"def {name}(" in (ROOT / path).read_text()


def test_the_index_leads_to_every_page():
    docs = ROOT / "docs"
    linked = {docs / path for path in re.findall(r"\]\((.*?)\)", (docs / "README.md").read_text())}
    assert set(docs.rglob("*.md")) - linked == {docs / "README.md"}


# Words that show that a project's pages speak of a choice.
SIGNS = {
    "chat-page": r"or open http",
    "console": r"(?i)console|operator|/admin|/feedback|inspect",
    "documents": r"Excel|`documents`",
    "evals": r"\bevals?\b|replay|cases",
    "jobs": r"\bjobs?\b|schedule|WEBHOOK|repeatable|\.step\(|resume",
    "mcp": r"(?i)mcp",
    "memory": r"/memory|`memory`",
    "telemetry": r"metrics",
    "ag-ui": r"(?i)ag-ui",
    "responses": r"(?i)responses",
    "chat-completions": r"(?i)completions",
    "a2a": r"(?i)a2a",
    "sqlite": r"(?i)sqlite",
    "postgres": r"(?i)postgres",
    "redis": r"(?i)redis",
    "agentcore": r"(?i)agentcore",
    "strands": r"(?i)strands",
    "langgraph": r"(?i)langgraph",
}


def pages_of(**answers):
    run_copier(template_copy(), path := scratch_folder(), answers)
    names = ["app/README.md"] if "agent" in answers else ["README.md", "AGENTS.md"]
    return [(path / name).read_text() for name in names]


@pytest.mark.parametrize(
    ("framework", "store", "protocols", "extras"),
    [
        ("strands", "memory", "", "evals documents mcp"),
        ("langgraph", "postgres", "ag-ui a2a", "chat-page console telemetry"),
        ("strands", "sqlite", "responses chat-completions", "jobs memory"),
    ],
)
def test_a_projects_pages_speak_of_what_it_chose_and_nothing_else(
    framework, store, protocols, extras
):
    lists = {"protocols": protocols.split(), "extras": extras.split()}
    readme, agents = pages_of(framework=framework, store=store, **lists)
    chosen = {framework, store, *lists["protocols"], *lists["extras"]}
    if store == "memory":  # the store, which has the extra's name
        chosen.remove("memory")

    assert {name for name, sign in SIGNS.items() if re.search(sign, readme)} == chosen
    in_agents = {name for name, sign in SIGNS.items() if re.search(sign, agents)}
    assert in_agents == chosen & {framework, "console", "jobs", "evals"}


def test_an_added_servers_readme_has_every_name_and_only_its_choices():
    [readme] = pages_of(agent="helpdesk:agent", store="memory", extras=["console"])

    assert [name for name in facade.__all__ if f"`{name}" not in readme] == []
    assert [name for name, sign in SIGNS.items() if re.search(sign, readme)] == ["console"]
