"""A project made by a release updates to this template, and all that it began goes on."""

import re
from dataclasses import dataclass

import pytest

from agent_server.snapshots import read_files
from tests.harness import FRAMEWORKS, ROOT, Server, render, sampling
from tests.harness.projects import BYTECODE, environment_with
from tests.harness.stores import DURABLE_STORES, service, store_variables
from tests.protocols.conftest import new_thread  # noqa: F401
from tests.release import ag_ui_stories
from tests.release.projects import ADDED, FIRST, KEPT, PROTOCOLS, SECOND, released_project, update
from tests.release.second_stories import SECOND_STORIES
from tests.release.stories import FIRST_STORIES, STORIES
from tests.tooling.repositories import contents, run

SHARED = [*STORIES, ag_ui_stories.a_released_session_loaded_as_a_thread]
STORIES_OF = {
    FIRST: [*SHARED, *FIRST_STORIES, ag_ui_stories.ag_ui_context_that_only_tools_read],
    SECOND: [*SHARED, *SECOND_STORIES],
}
SELF_HOSTED = ("sqlite", "postgres", "redis")


def case(release, framework, store, *extras):
    name = f"{release}-{framework}-{store}"
    sampled = (framework, store) in (
        sampling.FIRST_UPDATED if release == FIRST else sampling.UPDATED
    )
    marks = [pytest.mark.xdist_group(f"release-{name}"), *sampling.marks(sampled)]
    return pytest.param((release, framework, store, extras), id=name, marks=marks)


CASES = [
    case(FIRST, "autogen", "agentcore"),
    case(FIRST, "strands", "sqlite", "chat-page"),
    case(FIRST, "openai-agents", "redis"),
    case(FIRST, "adk", "sqlite"),
    case(FIRST, "langgraph", "postgres", "chat-page", "jwt", "mcp", "telemetry"),
    case(FIRST, "maf", "sqlite"),
    *(case(SECOND, name, store, "memory") for name in FRAMEWORKS for store in SELF_HOSTED),
]


def edition_1_settings():
    """As the upgrade step gives them."""
    step = (ROOT / "CHANGELOG.md").read_text().partition("edition 1")[2]
    return dict(line.split("=") for line in step.split("```")[1].split()[1:])


@dataclass
class Updated:
    server: Server
    conflicts: list[str]
    files: set[str]
    new_projects_files: set[str]
    stories: dict


@pytest.fixture(scope="module", params=CASES)
def updated(request, model, new_thread):  # noqa: F811
    """Every story begins on the release. Then the server is killed and the project is updated."""
    release, framework, store, extras = request.param
    project = released_project(*request.param)
    variables = model.environment | store_variables(store)
    if store == "agentcore":  # the first release relies on filtered lists
        variables |= service("agentcore").empty_store("current")
    server = Server(project, AGENT_KEY_PREFIX="key-of-", **variables)
    request.addfinalizer(server.kill)
    server.http.headers["Authorization"] = "Bearer key-of-ana"
    stories = {s.__name__: s(server, model, new_thread=new_thread) for s in STORIES_OF[release]}
    for story in stories.values():
        next(story)
    server.kill()
    kept = contents(project.path, *KEPT)
    conflicts = update(project)
    assert contents(project.path, *KEPT) == kept
    files = {name for name in read_files(project.path) if not name.startswith(".git/")}
    fresh = render(framework, store, protocols=PROTOCOLS[release], extras=extras)
    server.start(**edition_1_settings() if release == FIRST else {})
    server.http.headers["Authorization"] = "Bearer key-of-ana"
    return Updated(server, conflicts, files, set(read_files(fresh.path)), stories)


def test_each_release_is_tried_with_every_framework_and_store():
    first = {values[1:3] for case in CASES for values in case.values if values[0] == FIRST}
    assert {store for _, store in first & sampling.FIRST_UPDATED} == set(DURABLE_STORES)
    for pairs, stores in ((first, DURABLE_STORES), (sampling.UPDATED, SELF_HOSTED)):
        assert {framework for framework, _ in pairs} == set(FRAMEWORKS)
        assert {store for _, store in pairs} == set(stores)


def test_it_has_no_conflicts_and_the_files_of_a_new_project(updated):
    assert updated.conflicts == []
    assert updated.files == {*updated.new_projects_files, *ADDED}


def test_each_story_goes_on(updated, model, subtests):
    for name, story in updated.stories.items():
        with subtests.test(name):
            model.refusals.clear()

            next(story, None)

            assert not model.refusals


@pytest.mark.parametrize("updated", CASES[:1], indirect=True)
def test_the_owners_tests_and_the_installed_command_still_run(updated):
    project = updated.server.project
    python = environment_with(*project.requirements, "pytest")
    options = {"cwd": project.path, "PYTHONPYCACHEPREFIX": BYTECODE}

    said = run(python, "-m", "pytest", "tests/test_agent.py", "tests/test_mine.py", **options)
    # What the `agent` script of an environment that was installed before the update does.
    usage = run(python, "-c", "from app.server.cli import cli; cli()", "--help", **options)

    assert re.search(r"= 6 passed(, \d+ warnings?)? in", said), said
    assert {"serve", "chat", "sessions"} <= set(usage.split())
