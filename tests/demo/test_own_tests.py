"""A project's own tests pass unchanged for structured agents, teams and graphs that take input."""

import re
import shutil

import pytest

from tests.harness import FRAMEWORKS, render, sampling
from tests.harness.projects import AGENTS, BYTECODE, environment_with
from tests.providers.pairs import PAIRS
from tests.tooling.repositories import attempt

MAIN = """
from app.agent import AGENTS
from app.server import create_app

app = create_app(AGENTS, store=object())  # which the tests must not use
"""


def own_tests(framework, provider, *arguments):
    project = render(framework, "sqlite", provider).with_agent("kinds")
    shutil.copy(AGENTS / "demo/ticket.py", project.path / "app")
    (project.path / "app/main.py").write_text(MAIN)
    python = environment_with(*project.requirements, "pytest")
    pytest_ = python, "-m", "pytest", "-v", "--tb=short", "--show-capture=no", "tests/server"
    done = attempt(*pytest_, *arguments, cwd=project.path, PYTHONPYCACHEPREFIX=BYTECODE)
    assert done.returncode == 0, done.stdout
    return done.stdout


@pytest.mark.parametrize(
    "framework", [pytest.param(f, marks=sampling.marks(f == "maf")) for f in FRAMEWORKS]
)
def test_each_agent_is_checked(framework):
    said = own_tests(framework, "openai")

    checked = re.findall(r"test_isolation\w+\[(\w+)\] (\w+)", said)
    assert len(checked) > 1 and {outcome for _, outcome in checked} == {"PASSED"}
    assert "test_recall_each_prompt_once_and_in_order[structured] PASSED" in said


@pytest.mark.all_pairs
@pytest.mark.parametrize(("framework", "provider"), [p for p in PAIRS if "azure" not in p[1]])
def test_structured_output_on_each_provider(framework, provider):
    if framework == "autogen":
        pytest.skip("its client for Claude has no structured output")
    kinds = "structured or by_tool or with_tools"
    assert " passed" in own_tests(framework, provider, "-k", f"recall and ({kinds})")
