"""A project keeps its edition until its owner raises it."""

from agent_server.template import read_answers
from tests.harness.quick_copier import QUICK_MODULE
from tests.release.projects import FIRST, released_project, update
from tests.tooling.repositories import commit, run


def edition(project):
    recorded = read_answers(project.path)["edition"]
    assert f"EDITION = {recorded}\n" in (project.path / "app/server/project.py").read_text()
    return recorded


def test_a_released_project_is_of_the_first_edition_until_it_is_raised():
    project = released_project(FIRST, "strands", "memory")
    update(project)
    assert edition(project) == 1
    for answer, expected in (("model=other", 1), ("edition=2", 2), ("model=another", 2)):
        commit(project.path)
        run(*QUICK_MODULE, "copier", "update", "--defaults", "--data", answer, cwd=project.path)
        assert edition(project) == expected
