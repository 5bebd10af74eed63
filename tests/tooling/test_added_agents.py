"""In each framework: `add`, a turn, the rendered tests and an update, on an agent as teams have it."""

import sys

import pytest

from agent_server.repository import manifest
from app.demo.script import demo_script
from tests.harness import FRAMEWORKS, free_port
from tests.harness.projects import BYTECODE, UV, environment_with
from tests.harness.scripted import scripted_model
from tests.tooling.repositories import (
    Template,
    assert_demo_recalls,
    commit,
    edit,
    git,
    run,
    serving,
)
from tests.tooling.teams import PACKAGE, outside, repository

pytestmark = pytest.mark.xdist_group("tooling-added")
# Each is made as its module is imported, with a client of its own. Nothing listens at this port.
CLIENT = 'api_key="real", base_url="http://127.0.0.1:9/v1"'
AGENTS = {
    "strands": (
        ["strands-agents[anthropic]"],
        "from strands import Agent\nfrom strands.models.anthropic import AnthropicModel\n"
        f"model = AnthropicModel(client_args=dict({CLIENT}), model_id='claude', max_tokens=999)\n"
        "agent = Agent(model=model)",
    ),
    "openai-agents": (
        ["openai-agents"],
        "from agents import Agent, OpenAIResponsesModel\nfrom openai import AsyncOpenAI\n"
        f"agent = Agent('Support', model=OpenAIResponsesModel('gpt-5', AsyncOpenAI({CLIENT})))",
    ),
    "adk": (
        ["google-adk"],
        "from google.adk import Agent\nfrom google.adk.models import Gemini\n"
        "model = Gemini(model='gemini-flash-latest', base_url='http://127.0.0.1:9')\n"
        "agent = Agent(name='support', model=model)",
    ),
    "langgraph": (
        ["langchain", "langchain-openai"],
        "from langchain.agents import create_agent\nfrom langchain_openai import ChatOpenAI\n"
        f"agent = create_agent(ChatOpenAI(model='gpt-5', {CLIENT}))",
    ),
    "autogen": (
        ["autogen-agentchat", "autogen-ext[openai]"],
        "from autogen_agentchat.agents import AssistantAgent\n"
        "from autogen_ext.models.openai import OpenAIChatCompletionClient\n"
        f"agent = AssistantAgent('support', OpenAIChatCompletionClient(model='gpt-4o', {CLIENT}))",
    ),
    "maf": (
        ["agent-framework-core", "agent-framework-openai"],
        "from agent_framework import Agent\nfrom agent_framework.openai import OpenAIChatClient\n"
        f"agent = Agent(OpenAIChatClient(model='gpt-5', {CLIENT}))",
    ),
}


@pytest.fixture(scope="module")
def templates():
    """The template, and the commit that it had before a fix."""
    template = Template()
    before = git(template.path, "rev-parse", "HEAD")
    template.land_fix()
    return template, before, git(template.path, "rev-parse", "HEAD")


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_a_team_adds_it_talks_tests_and_updates(templates, framework):
    template, unfixed, fixed = templates
    requirements, code = AGENTS[framework]
    project = repository(*requirements, agent=code)
    git(template.path, "checkout", "--quiet", unfixed)
    arguments = ("--agent", "helpdesk.support:agent", "--package", PACKAGE)
    done = template.agent_server("add", project, *arguments)
    assert done.returncode == 0, done.stdout
    commit(project)
    theirs = outside(project)

    if framework == "langgraph":  # as the README has it. The others share environments.
        python = (UV, "run", "--no-compile-bytecode", "--python", sys.executable)
        serve, test = (*python, "agent"), (*python, "--with", "pytest", "pytest")
        variables = {"cwd": project}
    else:
        python = environment_with(*manifest(project)["project"]["dependencies"], "pytest")
        serve, test = (python, "-m", "helpdesk.serving"), (python, "-m", "pytest")
        variables = {"cwd": project, "PYTHONPATH": "src", "PYTHONPYCACHEPREFIX": BYTECODE}
    with serving(*serve, "serve", "--demo", port=free_port(), **variables) as http:
        assert_demo_recalls(http)
    said = run(*test, f"{PACKAGE}/tests", **variables)
    assert int(said.split(" passed")[0].split()[-1]) > 12
    assert git(project, "status", "--porcelain") == ""  # no conversation is about to be committed

    git(template.path, "checkout", "--quiet", fixed)
    done = template.agent_server("update", project)

    assert done.returncode == 0, done.stdout
    assert "/fixed" in (project / PACKAGE / "server/web/routes/health.py").read_text()
    assert {path: data for path, data in outside(project).items() if path in theirs} == theirs


CALLS_AT_IMPORT = """
import os
from openai import OpenAI
from .support import agent

assert os.environ.get("OPENAI_ORG_ID") == "ours" or "PYTEST_VERSION" in os.environ
OpenAI()  # which needs a key
OpenAI(base_url="http://127.0.0.1:9/v1", max_retries=0).responses.create(model="gpt-5", input="Hi")
"""
MOUNTS = """
import sys, uvicorn
from fastapi import FastAPI
from helpdesk.serving.main import app as agents
from helpdesk.serving.server import mount

app = FastAPI()
app.get("/ping")(lambda: "theirs")
mount(app, "/bot", agents)
uvicorn.run(app, port=int(sys.argv[-1]))
"""


def added(templates, first):
    """The project, its Python and what `add` said. `first` is its top `__init__.py`."""
    requirements, code = AGENTS["maf"]
    project = repository(*requirements, agent=code)
    (project / "src/helpdesk/__init__.py").write_text(first)
    (project / ".env").write_text("OPENAI_ORG_ID=ours\nPORTKEY_URL=x\nAGENT_HISTORY_TURNS=9\n")
    done = templates[0].agent_server("add", project, "--agent", "helpdesk:agent")
    python = environment_with(*manifest(project)["project"]["dependencies"], "pytest")
    return project, python, done.stdout


def test_demo_and_the_tests_come_before_the_package_around_the_server(templates):
    project, python, said = added(templates, CALLS_AT_IMPORT)

    assert f"uv run python {PACKAGE} serve --demo" in said
    assert "scripts" not in manifest(project)["project"]
    variables = {"cwd": project, "PYTHONPYCACHEPREFIX": BYTECODE}
    for options in ((), ("--reload",)):  # whose worker is a new process
        serve = (python, PACKAGE, "serve", "--demo", *options)
        with serving(*serve, port=free_port(), **variables) as http:
            assert http.post("/invocations", json={"prompt": "Hello"}).is_success
            assert "did not see" not in http.log.read_text()
    assert " passed" in run(python, "-m", "pytest", f"{PACKAGE}/tests", "-k", "media", **variables)


def test_it_is_mounted_in_the_teams_application_or_names_a_client_made_too_soon(templates):
    project, python, _ = added(templates, "from .support import agent\n")
    variables = {"cwd": project, "PYTHONPATH": "src", "PYTHONPYCACHEPREFIX": BYTECODE}

    serve = (python, "-m", "helpdesk.serving", "serve", "--demo")
    with serving(*serve, port=free_port(), **variables) as http:
        assert "did not see OPENAI_ORG_ID, PORTKEY_URL. Load" in http.log.read_text()

    edit(project / "src/helpdesk/support.py", f", {CLIENT}", "")
    with (
        scripted_model(demo_script, "openai") as model,
        serving(python, "-c", MOUNTS, port=free_port(), **variables, **model) as http,
    ):
        assert (http.get("/ping").json(), http.post("/invocations").status_code) == ("theirs", 404)
        http.base_url = http.base_url.join("/bot")
        assert_demo_recalls(http)
