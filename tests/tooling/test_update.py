"""Updates on real git history, with plain Copier and with `agent-server update`."""

import re
import shutil
import sys

import pytest

from agent_server.snapshots import read_files
from agent_server.template import ANSWERS_FILE, read_answers
from tests.harness import Call, error_code
from tests.harness.projects import UV, environment_with, scratch_folder
from tests.tooling.repositories import (
    Template,
    commit,
    contents,
    edit,
    git,
    has_fix,
    refusal,
    run,
    runnable,
)

pytestmark = pytest.mark.xdist_group("tooling-update")
AGENT = '''"""A shop's assistant."""

from strands import Agent

from app.model import get_model
from app.tools import add_note, list_notes, price


def build_agent() -> Agent:
    return Agent(model=get_model(), tools=[price, add_note, list_notes])
'''
TOOL = '''

@tool
def price(item: str) -> str:
    """Look up a price."""
    return f"{item}: 3 coins"
'''
TEST = """from tests.server.model import Call


def test_price(server, model):
    reply = server.ask(model.script(Call("price", {"item": "tea"})))
    assert reply["tool_calls"][0]["result"] == "tea: 3 coins"
"""
OWNERS = ("app/agent.py", "app/tools.py", "app/model.py", "app/main.py", "tests/test_price.py")


def owned_project(template, *arguments):
    project = template.new(*arguments)
    (project / "app/agent.py").write_text(AGENT)
    with (project / "app/tools.py").open("a") as file:
        file.write(TOOL)
    (project / "tests/test_price.py").write_text(TEST)
    run(UV, "add", "--frozen", "humanize>=4", cwd=project)
    commit(project)
    return project


def plain_update(project, *arguments):
    said = run(sys.executable, "-m", "copier", "update", "--defaults", *arguments, cwd=project)
    assert git(project, "diff", "--name-only", "--diff-filter=U") == ""
    commit(project)
    return said


def assert_tests_pass(project):
    python = environment_with(*runnable(project).requirements, "pytest")
    assert "test_price PASSED" in run(python, "-m", "pytest", "-v", cwd=project)


def test_a_fix_and_a_pin_arrive_and_the_owners_work_and_sessions_stay(serve, model):
    template = Template()
    packages = template.path / "template/_starters/strands/packages.txt"
    pin = re.search(r"strands-agents\S+", packages.read_text())[0]
    edit(packages, pin, "strands-agents>=1")
    commit(template.path)
    project = owned_project(template, "--store", "sqlite", "--extras", "none")
    theirs = contents(project, *OWNERS)
    first, second = (
        model.script(Call("add_note", {"text": "tea"})),
        model.script(Call("list_notes")),
    )
    edit(packages, "strands-agents>=1", pin)
    template.land_fix()
    # The old server runs on the pinned release too, as a newer one may not suit it.
    old = runnable(project, "sqlite").edited("pyproject.toml", "strands-agents>=1", pin)
    server = serve(old, AGENT_STORE_URL=None)
    server.ask(first, "kept")
    server.kill()
    shutil.copytree(old.path / "data", project / "data")

    plain_update(project)

    assert contents(project, *OWNERS) == theirs
    assert {pin, "humanize>=4"} <= set(runnable(project).requirements)
    assert_tests_pass(project)
    server = serve(runnable(project, "sqlite"), AGENT_STORE_URL=None)
    assert server.http.get("/fixed").json() is True
    assert "tea" in server.ask(second, "kept", expect_turn=2)["tool_calls"][0]["result"]
    assert model.prompts_seen(second) == [first, second]


def test_changed_answers_swap_the_code_and_keep_the_owners(serve, model):
    project = owned_project(Template(), "--protocols", "ag-ui", "--extras", "none")
    theirs = contents(project, *OWNERS)

    plain_update(project, "--data", "store=postgres", "--data", "protocols=[responses]")

    assert contents(project, *OWNERS) == theirs
    for kind, kept in {
        "stores": ["memory", "postgres"],
        "protocols": ["openai", "responses"],
    }.items():
        folders = [path for path in (project / "app/server" / kind).iterdir() if path.is_dir()]
        assert sorted(folder.name for folder in folders) == kept
    assert "postgres" in (project / "compose.yaml").read_text()
    requirements = " ".join(runnable(project).requirements)
    assert "humanize" in requirements and "ag-ui" not in requirements
    assert_tests_pass(project)
    server = serve(runnable(project, "postgres"))
    assert server.http.post("/v1/responses", json={"model": "m", "input": "hi"}).is_success
    assert server.http.post("/ag-ui", json={}).status_code == 404
    server.ask(first := model.script(), "kept")
    server.restart()
    server.ask(second := model.script(), "kept")
    assert model.prompts_seen(second) == [first, second]


@pytest.fixture(scope="module")
def outdated():
    template = Template()
    project = template.new("--store", "sqlite", "--extras", "none")
    edit(template.path / "template/Dockerfile.jinja", "EXPOSE 8080", "EXPOSE 8080/tcp")
    template.land_fix()
    return template, project


@pytest.fixture
def template(outdated):
    return outdated[0]


@pytest.fixture
def project(outdated):
    """A project that is one commit behind the template."""
    return shutil.copytree(outdated[1], scratch_folder() / "project")


def test_changing_the_framework_says_what_happens_first(template, project, serve, model):
    server = serve(runnable(project, "sqlite"))
    server.ask(first := model.script(), "old")
    server.kill()

    warning = refusal(template.agent_server("update", project, "--framework", "langgraph"))
    assert git(project, "status", "--porcelain") == ""
    merge = "merge=app/agent.py,app/tools.py,app/model.py,AGENTS.md"
    said = plain_update(project, "--data", "framework=langgraph", "--data", merge)

    for text in (warning, said.partition("Updating to")[0]):
        assert "app/agent.py" in text and "AGENT_ON_UNREADABLE_STATE=recover" in text
    assert "strands" not in (project / "app/agent.py").read_text()
    server = serve(runnable(project, "sqlite"), **server.variables)
    assert first in server.session("old").text
    assert error_code(server.post("hello", "old")) == (409, "session_incompatible")
    server.restart(AGENT_ON_UNREADABLE_STATE="recover")
    server.ask(second := model.script(), "old")
    assert model.prompts_seen(second) == [first, second]


def test_preview_prints_the_diff_and_changes_nothing(template, project):
    shutil.rmtree(project / ".git")
    commit(project.parent)  # as one folder of a larger repository
    before = read_files(project)

    done = template.agent_server("update", "--preview", "--framework", "maf", cwd=project)

    assert done.returncode == 0, done.stdout
    assert "+++ b/app/server/web/routes/health.py" in done.stdout
    assert '+@router.get("/fixed")' in done.stdout
    assert "+++ b/app/server/adapters/maf/adapter.py" in done.stdout
    assert read_files(project) == before
    assert git(project, "status", "--porcelain") == ""


def test_conflicts_are_listed_and_fail_the_command(template, project):
    edit(project / "Dockerfile", "EXPOSE 8080", "EXPOSE 9000")
    commit(project)

    said = refusal(template.agent_server("update", project))

    assert "have conflicts:\n  Dockerfile\n" in said
    assert has_fix(project)
    run("sh", "-c", said.splitlines()[-1], cwd=project)  # how to undo it
    assert git(project, "status", "--porcelain") == ""


def test_a_moved_template_and_the_remedy(template, project):
    moved = scratch_folder() / "moved"
    edit(project / ANSWERS_FILE, str(template.path), str(moved))
    commit(project)
    assert "set _src_path" in refusal(template.agent_server("update", project))

    shutil.copytree(template.path, moved)
    (moved / "template/draft.txt").write_text("not committed")
    done = template.agent_server("update", project, "--name", "Renamed")

    assert done.returncode == 0, done.stdout
    assert "project_name: my agent -> Renamed" in done.stdout
    assert has_fix(project) and not (project / "draft.txt").exists()
    assert git(moved, "cat-file", "-t", read_answers(project)["_commit"]) == "commit"


def test_from_a_url_the_newest_commit_wins_over_a_tag(template, project):
    tagged = scratch_folder() / "tagged"
    git(template.path, "clone", "--quiet", ".", tagged)
    git(tagged, "tag", "v1.0.0", read_answers(project)["_commit"])
    record("_src_path", f"git+{tagged.as_uri()}")(project)

    done = template.agent_server("update", project)

    assert done.returncode == 0, done.stdout
    assert has_fix(project)


def record(name, value):
    def spoil(project):
        path = project / ANSWERS_FILE
        path.write_text(re.sub(f"(?m)^{name}:.*", f"{name}: {value}", path.read_text()))
        commit(project)

    return spoil


OBSTACLES = {
    "uncommitted file": (lambda project: (project / "new.py").touch(), "", "?? new.py"),
    "no git": (lambda project: shutil.rmtree(project / ".git"), "", "git init"),
    "no project": (lambda project: (project / ANSWERS_FILE).unlink(), "", f"no {ANSWERS_FILE}"),
    "damaged answers": (record("store", "[oops"), "", "Restore it"),
    "relative source": (record("_src_path", "../nowhere"), "", "absolute path"),
    "moved URL": (record("_src_path", "git+file:///no/such/repository"), "", "set _src_path"),
    "lost commit": (record("_commit", "abcdef1"), "", "nearest commit"),
    "provider alone": (lambda project: None, "--provider gemini", "--model"),
    "misspelt": (lambda project: None, "--store postgress", "'postgres', 'redis'"),
}


@pytest.mark.parametrize("obstacle", OBSTACLES)
def test_an_obstacle_gets_its_remedy_and_nothing_changes(template, project, obstacle):
    spoil, arguments, remedy = OBSTACLES[obstacle]
    spoil(project)

    assert remedy in refusal(template.agent_server("update", project, *arguments.split()))
    assert not has_fix(project)
