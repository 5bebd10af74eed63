# mypy: ignore-errors
"""The tests in this folder run once for each of your agents."""

from importlib import import_module

import pytest

from .subject import PACKAGE


def pytest_generate_tests(metafunc):
    try:
        names = list(import_module(f"{PACKAGE}.main").app.state.server.agents)
    except (Exception, SystemExit):
        return  # the fixture `server` imports it again, and reports the error
    if len(names) > 1 and "agent_name" in metafunc.fixturenames:
        metafunc.parametrize("agent_name", names)


@pytest.fixture
def agent_name():
    return None


@pytest.fixture
def server(server, agent_name):
    return server.of(agent_name)


@pytest.fixture
def conversing(server):
    if not server.takes_messages:
        pytest.skip("the agent takes no messages")
