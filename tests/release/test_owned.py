"""An update from a release loses no file of the owner's, and changes no model client."""

import pytest

from agent_server.template import read_answers
from tests.harness import sampling
from tests.release.projects import FIRST, SECOND, TOOLS, released_project, update
from tests.tooling.repositories import commit, contents, edit, ignore, write

SAMPLED = {(FIRST, True, "agent_server"), (SECOND, False, "agent_server"), (SECOND, True, "copier")}
EDITION_1 = [
    pytest.param(release, edited, tool, marks=sampling.marks((release, edited, tool) in SAMPLED))
    for release in (FIRST, SECOND)
    for edited in (True, False)
    for tool in TOOLS
]


@pytest.mark.parametrize(("release", "edited", "tool"), EDITION_1)
def test_a_project_of_edition_1_keeps_its_model_and_its_store(release, edited, tool):
    """test_update.py runs these files, in the projects of the first release."""
    project = released_project(release, "strands", "memory", edition=1)
    if edited:
        edit(project.path / "app/model.py", "model_name())", 'model_name(), params={"seed": 1})')
        commit(project.path)
    model = contents(project.path, "app/model.py")
    assert b"use_responses_api" not in model["app/model.py"]

    assert update(project, tool=tool) == []

    assert contents(project.path, "app/model.py") == model
    answers = read_answers(project.path)
    assert (answers["store"], "edition" in answers) == ("memory", False)
    assert (project.path / "app/server/stores/memory/store.py").exists()


@pytest.mark.parametrize("tool", TOOLS)
def test_ignored_files_stay_however_they_are_ignored(tool, tmp_path, monkeypatch):
    project = released_project(SECOND, "autogen", "redis", ["mcp"])
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    lists = {
        project.path / ".gitignore": ["mcp.json", "app/agent.py", "app/main.py"],
        project.path / ".git/info/exclude": ["compose.yaml", "app/tools.py", "tests/test_agent.py"],
        tmp_path / "git/ignore": ["app/model.py", "AGENTS.md"],
    }
    theirs = write(project.path, ".env", "data/sessions.db")
    for place, names in lists.items():
        theirs |= write(project.path, *names)
        ignore(project.path, *names, place=place)

    assert update(project, tool=tool) == []

    assert contents(project.path, *theirs) == theirs
    assert "EDITION" not in (project.path / "app/server/project.py").read_text()
