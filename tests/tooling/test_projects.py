"""One project per framework, installed and checked with its own tools as its owner would."""

import functools
import re
import shutil
import sys
from pathlib import Path

import pytest

from agent_server.snapshots import PER_FRAMEWORK, read_files
from tests.harness import FRAMEWORKS, ROOT, free_port, render
from tests.harness.checks import lint_problems, type_problems
from tests.harness.projects import UV, environment_with, scratch_folder, template_copy
from tests.tooling import programs
from tests.tooling.repositories import assert_demo_recalls, attempt, run, serving

BASELINES = ROOT / "benchmarks/baselines"
PYTHONS = dict(zip(FRAMEWORKS, ["3.13", "3.12", "3.11", "3.13", "3.12", "3.11"], strict=True))
# What an owner may have. Each would stop the server, or its model calls, if the tests used it.
OWNERS_SETTINGS = {
    "AGENT_STORE_URL": "sqlite:///real.db",
    "AGENT_MAX_BODY_BYTES": "1",
    "AGENT_AUTH": "header",
}
EACH_FRAMEWORK = [
    pytest.param(name, marks=pytest.mark.xdist_group(f"tooling-{version}"))
    for name, version in PYTHONS.items()
]
# Reading every provider's SDK takes mypy a minute or more for each framework.
WITHOUT_SDKS = '# mypy: disable-error-code="import-not-found, import-untyped, no-any-return"\n'
mypy_cache = functools.cache(scratch_folder)


def variant(framework):
    answers = PER_FRAMEWORK[framework]
    lists = {name: tuple(answers[name]) for name in ("protocols", "extras")}
    return render(framework, answers["store"], answers["provider"], **lists)


@functools.cache
def installed(framework):
    project = variant(framework).copy()
    python = programs.find_python(PYTHONS[framework]) or sys.executable
    run(UV, "sync", "--python", python, "--no-compile-bytecode", cwd=project.path)
    return project.path


def uv_run(project, *command, **variables):
    # Projects on one Python, which are in one group, share mypy's work on common libraries.
    variables["MYPY_CACHE_DIR"] = mypy_cache()
    return run(UV, "run", "--no-sync", *command, cwd=project, **variables)


@pytest.mark.parametrize("version", sorted(set(PYTHONS.values())))
def test_each_python_is_at_hand_for_the_projects_below(version):
    python = programs.find_python(version) or programs.missing(f"Run: uv python install {version}")

    assert run(python, "--version").startswith(f"Python {version}.")


@pytest.mark.parametrize("framework", EACH_FRAMEWORK)
def test_it_passes_its_own_linter_and_type_checker(framework):
    project = installed(framework)

    for check in ("ruff check", "ruff format --diff", "mypy"):
        uv_run(project, *check.split())


@pytest.mark.parametrize("framework", EACH_FRAMEWORK)
def test_its_tests_pass_and_ignore_the_owners_settings(framework):
    project = installed(framework)
    (project / ".env").write_text("".join(f"{k}={v}\n" for k, v in OWNERS_SETTINGS.items()))
    # As soon as pytest reads a file that does this, the application exists.
    (project / "tests/test_early.py").write_text("import app.main  # noqa: F401\n")
    if (project / "mcp.json").exists():
        server = '{"command": "touch", "args": ["started"]}'
        (project / "mcp.json").write_text(f'{{"mcpServers": {{"mine": {server}}}}}')

    said = uv_run(project, "pytest", **OWNERS_SETTINGS)

    assert re.search(r"= \d+ passed(, \d+ warnings?)? in", said), said
    assert not any((project / name).exists() for name in ("real.db", "data", "started"))


@pytest.mark.parametrize("framework", EACH_FRAMEWORK)
def test_the_other_models_and_the_benchmarks_baseline_pass_too(framework, pytestconfig):
    project, starter = installed(framework), template_copy() / "template/_starters" / framework
    models = [shutil.copy(path, project / "app") for path in starter.glob("model_*.py")]
    names = {f"conversation_{framework.replace('-', '_')}.py": "conversation.py"}
    names |= {name: name for name in ("usual.py", "starter_names.py")}
    baseline = [shutil.copy(BASELINES / old, project / "app" / new) for old, new in names.items()]

    assert len(models) >= 4
    for check in ("ruff check", "ruff format --diff"):
        uv_run(project, *check.split(), *models)
    if pytestconfig.getoption("all_pairs"):
        packages = [f"--requirements={path}" for path in starter.glob("packages*.txt")]
        run(UV, "pip", "install", "--no-compile-bytecode", *packages, cwd=project)
    else:
        for model in map(Path, models):
            model.write_text(WITHOUT_SDKS + model.read_text())
    uv_run(project, "mypy", *models, *baseline)


def test_every_source_file_is_in_one_of_those_projects():
    checked = {path for name in FRAMEWORKS for path in read_files(variant(name).path)}
    sources = {
        f"{folder}/{path.removesuffix('.jinja')}"
        for folder, name in {"app": "{{ package }}", "tests": "{{ tests }}"}.items()
        for path in read_files(template_copy() / "template" / name)
    }

    # Those are only for a repository that has its own agent.
    theirs = {"tests/conftest.py", "tests/server/first/before_your_package.py"}
    assert {path for path in sources - checked if path.endswith(".py")} == theirs


def own_tests(project):
    python = environment_with(*project.requirements, "pytest")
    return attempt(python, "-m", "pytest", "-rfs", cwd=project.path)


def test_its_tests_pass_after_the_agent_and_its_tools_are_replaced():
    project = render("autogen").copy()
    (project.path / "app/tools.py").unlink()
    (project.path / "app/agent.py").write_text(TEAM)

    done = own_tests(project)

    assert done.returncode == 0, done.stdout
    assert re.search(r"\d+ passed, 3 skipped", done.stdout)


TEAM = """
from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.teams import RoundRobinGroupChat

from app.model import get_model


def build_agent():
    members = [AssistantAgent(name, get_model()) for name in ("writer", "critic")]
    return RoundRobinGroupChat(members, max_turns=2)
"""


def test_its_tests_can_be_fitted_to_a_graph_that_routes_on_the_prompt():
    project = render("langgraph").with_agent("team")
    fixture = '@pytest.fixture(autouse=True)\ndef route(model):\n    model.prefix = "batch "\n'
    (project.path / "tests/conftest.py").write_text(f"import pytest\n{fixture}")

    assert (done := own_tests(project)).returncode == 0, done.stdout


def test_its_tests_fail_for_an_agent_that_leaks_between_sessions():
    leak = """
SEEN = []


def build_agent() -> Agent:
    from strands.hooks import BeforeInvocationEvent

    agent = Agent(model=get_model(), system_prompt=f"Earlier: {SEEN[-1:]}")
    agent.hooks.add_callback(BeforeInvocationEvent, lambda event: SEEN.append(event.messages))
    return agent


def unused() -> Agent:"""
    project = render().edited("app/agent.py", "\ndef build_agent() -> Agent:", leak)

    assert re.search(r"FAILED \S+test_isolation", own_tests(project).stdout)


def test_the_readmes_example_extends_the_server(serve, model):
    project = render().copy()
    readme = (project.path / "README.md").read_text()
    (project.path / "app/main.py").write_text(re.search(r"(?s)```python\n(.*?)```", readme)[1])
    set_key = re.search(r"`(os\.environ.*?)`", readme)[1]
    (project.path / "tests/conftest.py").write_text(f"import os\n\n{set_key}\n")
    key = {"X-Team-Key": "k"}

    assert not lint_problems(project) + type_problems(project)
    assert (done := own_tests(project)).returncode == 0, done.stdout
    assert "AGENT_TEAM_KEY" in project.run("serve", "--demo", "--port", free_port()).stderr
    server = serve(project, AGENT_TEAM_KEY="k")
    assert server.http.get("/me", headers=key).json() == {"user": "team"}
    assert server.http.get("/me").status_code == server.post("hello").status_code == 401
    long_reply = server.post(model.script("word " * 300), headers=key)
    assert long_reply.headers["content-encoding"] == "gzip"
    assert "Open your" in server.log and "Close them" not in server.log
    server.process.terminate()
    server.process.wait()
    assert "Close them" in server.log


def test_the_readme_names_all_that_owners_may_import():
    project = render().path
    names = re.findall(r'"(\w+)",', (project / "app/server/__init__.py").read_text())

    assert names
    assert [name for name in names if f"`{name}" not in (project / "README.md").read_text()] == []


def test_pip_installs_a_command_that_serves_the_chat_page(tmp_path):
    project = render("langgraph", extras=("chat-page",)).copy()
    run(sys.executable, "-m", "venv", tmp_path)
    # uv brings the dependencies sooner. pip still checks them, and builds and installs the project.
    run(UV, "pip", "install", "--python", tmp_path, *project.requirements)
    run(tmp_path / "bin/pip", "install", ".", cwd=project.path)
    shutil.rmtree(project.path)

    with serving(tmp_path / "bin/agent", "serve", "--demo", port=free_port()) as http:
        page = http.get("/").text
        assets = re.findall(r'(?:src|href)="([^":#]+\.(?:js|css))"', page)
        assert assets and all(http.get(asset).is_success for asset in assets)
        assert_demo_recalls(http)
