"""What changed answers and new versions do to the owner's files, above all those not in git."""

import shutil

import pytest

from agent_server.snapshots import read_files
from tests.harness.projects import scratch_folder
from tests.harness.quick_copier import QUICK_MODULE
from tests.tooling.repositories import (
    Template,
    attempt,
    commit,
    contents,
    edit,
    git,
    has_fix,
    ignore,
    refusal,
    write,
)

pytestmark = pytest.mark.xdist_group("tooling-owned")
ANTHROPIC = ("--data", "provider=anthropic", "--data", "model=claude")


@pytest.fixture(scope="module")
def outdated():
    template = Template()
    write(template.path / "template", "dropped.txt")
    commit(template.path)
    project = template.new("--store", "redis", "--extras", "mcp")
    (template.path / "template/dropped.txt").rename(template.path / "template/added.txt")
    edit(template.path / "template/compose.yaml.jinja", "redis:7", "redis:8")
    template.land_fix()
    return template, project


@pytest.fixture
def template(outdated):
    return outdated[0]


@pytest.fixture
def project(outdated):
    return shutil.copytree(outdated[1], scratch_folder() / "pro[j]ect")


def copier_update(project, *arguments):
    return attempt(*QUICK_MODULE, "copier", "update", "--defaults", *arguments, cwd=project)


def ignored(project, *paths):
    theirs = write(project, *paths)
    ignore(project, *paths)
    return theirs


def test_files_outlast_the_answers_that_brought_them_and_are_there_when_those_return(project):
    theirs = ignored(project, "mcp.json", "compose.yaml")
    (project / "tests/test_agent.py").unlink()
    commit(project)
    dropping = ("--data", "extras=[]", "--data", "store=sqlite")
    adding = ("--data", "extras=[mcp]", "--data", "store=postgres", "--skip", "compose.yaml")

    for changes in (dropping, adding):
        done = copier_update(project, *changes)

        assert done.returncode == 0, done.stdout
        assert contents(project, *theirs) == theirs
        assert (project / "app/server/extras/mcp").exists() == (changes is adding)
        assert not (project / "tests/test_agent.py").exists()
        commit(project)


def test_plain_copier_replaces_a_file_only_when_it_is_told_to(project):
    edit(project / "app/model.py", '"""Your model.', '"""My model.')
    commit(project)

    done = copier_update(project, *ANTHROPIC)

    assert done.returncode == 1 and "--data merge=app/model.py\n" in done.stdout
    assert git(project, "status", "--porcelain") == ""
    assert copier_update(project, *ANTHROPIC, "--data", "merge=app/model.py").returncode == 0
    model = (project / "app/model.py").read_text()
    assert "My model." in model and "AnthropicModel" in model and "<<<<" not in model


def test_agent_server_spares_all_that_git_cannot_give_back(template, project):
    shutil.rmtree(project / ".git")
    commit(project.parent)  # as one folder of a larger repository
    names = ("Dockerfile", ".env.example", "app/model.py", "added.txt", "dropped.txt", "{{ a b")
    theirs = write(project, *names)
    git(project, "rm", "--quiet", "--cached", "--ignore-unmatch", *names)
    (project / ".gitignore").write_text("\n".join(names))
    commit(project.parent)
    git(project, "update-index", "--skip-worktree", "README.md")
    theirs |= write(project, "README.md")
    before, changes = read_files(project), ("--provider", "anthropic", "--model", "claude")

    preview = template.agent_server("update", project, "--preview", *changes)
    assert read_files(project) == before
    done = template.agent_server("update", project, *changes)

    assert (preview.returncode, done.returncode) == (0, 0), preview.stdout + done.stdout
    assert "+++ b/compose.yaml" in preview.stdout
    assert [name for name in theirs if f"+++ b/{name}" in preview.stdout] == []
    assert "could not give them back: app/model.py" in done.stdout
    assert contents(project, *theirs) == theirs
    assert has_fix(project) and "redis:8" in (project / "compose.yaml").read_text()


def test_agent_server_stops_at_ignored_code_in_the_templates_folders(template, project):
    write(project, "app/server/__pycache__/x.pyc")
    theirs = ignored(project, "app/server/web/routes/health.py")

    said = refusal(template.agent_server("update", project))

    assert "Git ignores app/server/web/routes/health.py, in" in said
    assert contents(project, *theirs) == theirs
