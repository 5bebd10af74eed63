"""The ways to get from nothing to a running agent."""

import shutil
import sys

import pytest

from agent_server.template import read_answers
from tests.harness import free_port
from tests.harness.projects import UV
from tests.tooling.repositories import (
    Template,
    assert_demo_recalls,
    attempt,
    git,
    has_fix,
    refusal,
    run,
    runnable,
    serving,
)


@pytest.mark.parametrize("source", ["wheel", pytest.param("git URL", marks=pytest.mark.all_pairs)])
def test_an_installed_command_makes_a_project_that_runs_and_updates(tmp_path, source):
    template, project = Template(), tmp_path / "project"
    requirement = f"git+{template.path.as_uri()}"
    if source == "wheel":
        run(UV, "build", "--out-dir", tmp_path, cwd=template.path)  # by way of the sdist
        requirement = next(tmp_path.glob("*.whl"))
    run(UV, "venv", "--python", sys.executable, tmp_path / "tool")
    run(UV, "pip", "install", "--python", tmp_path / "tool", requirement)
    command = tmp_path / "tool/bin/agent-server"
    template.land_fix()

    run(command, "new", project, "--defaults")

    assert not has_fix(project)
    demo = (runnable(project).python, "-m", "app", "serve", "--demo")
    with serving(*demo, port=free_port(), cwd=project) as http:
        assert_demo_recalls(http)
    run(command, "update", project)
    changed = git(project, "diff", "--name-only", "HEAD").split()
    assert changed == [".copier-answers.yml", "app/server/web/routes/health.py"]
    assert has_fix(project)
    assert "clone of the template" in refusal(attempt(command, "snapshots"))


@pytest.fixture
def bare(tmp_path):
    """A PATH with git, the shell's tools and a Python with no pip, as Debian's is. No uv."""
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "python")
    for name in ("git", "sh", "uname", "dirname", "realpath", "basename", "sed"):
        (tmp_path / "python/bin" / name).symlink_to(shutil.which(name))
    return tmp_path / "python/bin"


def test_one_command_takes_a_newcomer_to_their_agent(bare):
    template, port = Template(), free_port()
    project = template.path.parent / "my-agent"
    command = ("scripts/new", "../my-agent", "--defaults", "--demo")

    with serving(*command, port=port, cwd=template.path, PATH=bare) as http:
        assert "text/html" in http.get("/").headers["content-type"]
        assert_demo_recalls(http)

    said = http.log.read_text()
    assert "Fetching uv" in said and f"open http://127.0.0.1:{port}" in said
    assert read_answers(project)["_src_path"] == str(template.path)
    assert git(project, "ls-files", "uv.lock")
    assert git(project, "status", "--porcelain") == git(template.path, "status", "-s") == ""


def test_a_python_that_cannot_fetch_uv_names_the_remedy(bare, tmp_path):
    (tmp_path / "venv.py").write_text("raise SystemExit('ensurepip is not available')")

    done = attempt(Template().path / "scripts/new", "x", PATH=bare, PYTHONPATH=tmp_path)

    assert "apt install python3-venv" in refusal(done)
