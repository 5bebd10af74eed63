"""`agent-server add`, and plain Copier, in a repository that has its own agent."""

import shutil
import sys

import pytest

from agent_server.repository import manifest
from agent_server.snapshots import read_files
from agent_server.template import read_answers
from tests.harness.projects import scratch_folder
from tests.harness.quick_copier import QUICK_MODULE
from tests.tooling.repositories import Template, attempt, commit, edit, git, refusal, run
from tests.tooling.teams import PACKAGE, outside, repository

pytestmark = pytest.mark.xdist_group("tooling-add")
AGENT = ("--agent", "helpdesk.support:graph")
HEALTH = f"{PACKAGE}/server/web/routes/health.py"


@pytest.fixture(scope="module")
def template():
    return Template()


@pytest.fixture(scope="module")
def added():
    """In a subfolder. Since then, the template has gained a fix and moved a version."""
    template, project = Template(), repository("langgraph", folder="services/desk")
    before = outside(project)
    done = template.agent_server("add", project, *AGENT)
    assert done.returncode == 0, done.stdout
    git(project, "add", "--all")
    git(project, "commit", "--quiet", "--message", "Serve the agent")
    edit(
        template.path / "template/_parts/packages/server.txt",
        "uvloop>=0.21",
        "uvloop>=0.20",
    )
    template.land_fix()
    return template, project, before, done.stdout


@pytest.fixture
def project(added):
    return shutil.copytree(added[1].parents[1], scratch_folder() / "top") / "services/desk"


def copier(*arguments, cwd):
    return attempt(*QUICK_MODULE, "copier", *arguments, "--defaults", cwd=cwd)


def last_word(done):
    """Copier shows a template's refusal only below a traceback."""
    assert done.returncode == 1, done.stdout
    return done.stdout.splitlines()[-1]


def copier_copy(template, project, *arguments):
    data = ("--data", "agent=helpdesk.support:graph", "--data", "framework=langgraph")
    return copier("copy", template.path, ".", *data, *arguments, cwd=project)


def test_it_adds_one_folder_and_some_lines_of_pyproject(added):
    _, project, before, said = added
    after = outside(project)
    old, new = (files["pyproject.toml"].decode().splitlines() for files in (before, after))

    assert {path for path in after if after[path] != before.get(path)} == {"pyproject.toml"}
    assert [line for line in new if line and not line.endswith("# agent-server")] == [
        *filter(None, old),
        "[project.scripts]",
        'agent = "helpdesk.serving.server.cli:cli"',
    ]
    assert read_answers(project)["framework"] == "langgraph"
    assert {"agent.py", "tools.py", "model.py"}.isdisjoint(read_files(project / PACKAGE))
    assert f"{PACKAGE}/main.py" in said and "uv run agent serve --demo" in said


def test_its_files_are_all_in_git_and_few_are_left_to_review(added):
    project = added[1]
    files = git(project, "ls-files", PACKAGE).splitlines()
    marks = git(project, "check-attr", "linguist-generated", *files).splitlines()

    assert {f"{PACKAGE}/{path}" for path in read_files(project / PACKAGE)} == set(files)
    unmarked = [line.partition(":")[0] for line in marks if not line.endswith(": set")]
    assert f"{PACKAGE}/main.py" in unmarked and len(unmarked) <= 12


def test_their_linter_and_their_tests_pass_over_it(added):
    project = added[1]

    for named in ([], [HEALTH]):  # as pre-commit names files
        run(sys.executable, "-m", "ruff", "check", "--no-cache", *named, cwd=project)
        run(sys.executable, "-m", "ruff", "format", "--diff", "--no-cache", *named, cwd=project)
    done = attempt(sys.executable, "-B", "-m", "pytest", "-p", "no:cacheprovider", cwd=project)

    assert "collected 0 items\n" in done.stdout and "error" not in done.stdout.lower()


def test_plain_copier_updates_it_and_touches_nothing_else(project):
    edit(project / PACKAGE / "main.py", "# The first is", "# Our first is")
    commit(project.parents[1])
    before = outside(project)

    done = copier("update", cwd=project)

    assert done.returncode == 0, done.stdout
    assert outside(project) == before
    changed = git(project, "status", "--short").split()[1::2]
    assert changed == [".copier-answers.yml", f"{PACKAGE}/requirements.txt", HEALTH]


def test_agent_server_updates_it_and_its_own_lines_of_pyproject(added, project):
    before = outside(project)

    done = added[0].agent_server("update", project, *AGENT, "--agent", "b=helpdesk.support:other")

    assert done.returncode == 0, done.stdout
    after, listed = outside(project), str(manifest(project)["project"]["dependencies"])
    assert {path for path in after if after[path] != before.get(path)} == {"pyproject.toml"}
    assert "uvloop>=0.20" in listed and "uvloop>=0.21" not in listed
    assert "/fixed" in (project / HEALTH).read_text()
    assert "helpdesk.support:other" in (project / PACKAGE / "main.py").read_text()


@pytest.mark.parametrize("change", ["package=src/helpdesk/other", "agent="])
def test_an_update_that_would_delete_their_main_is_refused(project, change):
    said = last_word(copier("update", "--data", change, cwd=project))

    assert "An update cannot move `package`" in said
    assert git(project, "status", "--porcelain") == ""


@pytest.mark.parametrize(
    ("requirements", "arguments", "reason"),
    [
        (["langgraph"], (*AGENT, "--package", "app"), "would clash with app/__init__.py"),
        (["langgraph"], (*AGENT, "--package", "src/helpdesk/support"), "helpdesk/support.py"),
        (["langgraph"], (*AGENT, "--package", "../serving"), "Give a folder in this project"),
        (["langgraph"], ("--agent", "helpdesk.suport:graph"), "there is no"),
        (["langgraph"], ("--agent", 'helpdesk.support:x")'), "module:attribute"),
        (["langgraph"], ("--agent", "connect=helpdesk.support:graph"), "Name it otherwise"),
        (["langgraph", "google-adk"], AGENT, "Give --framework: adk, langgraph."),
        (["langgraph", "fastapi<0.100"], AGENT, "fastapi<0.100"),
    ],
)
def test_a_clash_is_reported_before_anything_is_written(template, requirements, arguments, reason):
    project = repository(*requirements)

    assert reason in refusal(template.agent_server("add", project, *arguments))
    assert git(project, "status", "--porcelain", "--ignored") == ""


def test_a_repository_with_only_requirements_and_another_template_gets_exact_steps(template):
    project = repository()
    (project / "pyproject.toml").unlink()
    (project / "requirements.txt").write_text("langgraph\nflake8\n")
    (project / ".copier-answers.yml").write_text("_src_path: another\n")
    before = outside(project)
    assert "another template's" in last_word(copier_copy(template, project))

    done = template.agent_server("add", project, *AGENT)
    commit(project)

    assert f"-r {PACKAGE}/requirements.txt\n" in done.stdout
    assert "PYTHONPATH=src python -m helpdesk.serving serve" in done.stdout
    assert f"extend-exclude = {PACKAGE} under [flake8]" in done.stdout
    assert "Already up to date" in template.agent_server("update", project).stdout
    assert outside(project) == before
    assert (project / ".copier-answers.yml").read_text() == "_src_path: another\n"


def test_plain_copier_writes_the_same_folder_and_nothing_over_theirs(template, added):
    project = repository("langgraph")
    before = outside(project)
    assert "app is taken" in last_word(copier_copy(template, project, "--overwrite"))

    done = copier_copy(
        template, project, "--data", f"package={PACKAGE}", "-d", "project_name=helpdesk"
    )

    assert f"uv add --requirements {PACKAGE}/requirements.txt" in done.stdout
    assert outside(project) == before
    assert read_files(project / PACKAGE) == read_files(added[1] / PACKAGE)
