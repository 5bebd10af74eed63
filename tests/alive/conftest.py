"""Every test here sees only HTTP and what the model received. A pair's tests share one server."""

import functools
import shutil
from contextlib import ExitStack
from pathlib import Path

import pytest

pytest.register_assert_rewrite("tests.alive.stage", "tests.alive.mishaps")

from tests.alive.released import file_for  # noqa: E402
from tests.alive.stage import project_for, staged  # noqa: E402
from tests.harness.projects import scratch_folder  # noqa: E402


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Brings each pair's tests together, so that its server starts once."""
    places = [n for n, item in enumerate(items) if item.path.parent == Path(__file__).parent]
    ordered = sorted((items[n] for n in places), key=lambda item: item.callspec.params["pair"])
    for place, item in zip(places, ordered, strict=True):
        items[place] = item


class Stages:
    """Keeps the servers of one pair at a time."""

    def __init__(self):
        self.stack, self._pair, self._stores = ExitStack(), None, {}

    def turn_to(self, pair):
        if pair != self._pair:
            self.stack.close()
            self._pair, self.start = pair, functools.cache(self._start)

    def _start(self, pair, agent="probe", **variables):
        project = project_for(pair, agent)
        variables = {"AGENT_STORE_URL": self._released_sessions(project)} | variables
        return self.stack.enter_context(staged(pair, project, **variables))

    def _released_sessions(self, project):
        """The URL of a new store that holds them."""
        if project.framework not in self._stores:
            folder = scratch_folder()
            file, url = file_for(project.framework), f"sqlite:///{folder}/sessions.db"
            done = project.run("sessions", "import", file, AGENT_STORE_URL=url)
            assert done.returncode == 0, done.stderr
            self._stores[project.framework] = folder
        copy = shutil.copytree(self._stores[project.framework], scratch_folder() / "store")
        return f"sqlite:///{copy}/sessions.db"


@pytest.fixture(scope="session")
def stages():
    stages = Stages()
    with stages.stack:
        yield stages


@pytest.fixture
def start(stages, pair):
    """`start(pair, agent, **variables)` gives a server that lasts as long as this pair's tests."""
    stages.turn_to(pair)
    return stages.start


@pytest.fixture
def stage(start, pair):
    return start(pair)


@pytest.fixture
def chat(stage):
    return stage.chat()
