import re
from contextlib import ExitStack, contextmanager

import pytest

from tests.harness import FRAMEWORKS, Model, Server
from tests.harness.scripted import scripted_model
from tests.harness.stores import store_variables

QUICK = re.compile(
    r"tests/(core|turns|window|conversations|sessions|web|harness)/|tests/tooling/test_server_types|tests/(adapters|providers)/test_(contract|reply|tool_calls|tool_errors|exchange|tickets|refusals|bursts)"
    r"|tests/conformance/.*-memory\b"
)
QUICK_FOR_ONE = re.compile(r"tests/(adapters|faithful)/|tests/alive/.*-openai\b")


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="the core and the promises only")
    parser.addoption("--all-pairs", action="store_true", help="leave out no provider or store")
    parser.addoption("--framework", choices=FRAMEWORKS, help="leave out the other frameworks")
    parser.addoption("--cold-starts", action="store_true", help="fork no server")


def pytest_configure(config):
    Server.may_fork = not config.getoption("cold_starts")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    chosen = config.getoption("framework")

    def wanted(item):
        named = {name for name in FRAMEWORKS if name in item.nodeid.replace("_", "-")}
        if chosen and named and chosen not in named:
            return False
        if item.get_closest_marker("all_pairs") and not config.getoption("all_pairs"):
            return False
        own = chosen in named and QUICK_FOR_ONE.match(item.nodeid)
        return not config.getoption("quick") or own or QUICK.match(item.nodeid)

    config.hook.pytest_deselected(items=[item for item in items if not wanted(item)])
    items[:] = filter(wanted, items)


@pytest.fixture(scope="session")
def model():
    """The recording model, speaking Chat Completions and Responses."""
    model = Model()
    with scripted_model(model, "openai") as model.environment:
        # It writes all its pieces at once, and many tests are about what happens between them.
        model.environment["AGENT_JOIN_TEXT"] = "false"
        yield model


@contextmanager
def starting_servers(model):
    with ExitStack() as stack:

        def start(project, arguments=(), **variables):
            store = {} if "AGENT_STORE_URL" in variables else store_variables(project.store)
            server = Server(project, arguments, **(model.environment | store | variables))
            stack.callback(server.kill)
            return server

        yield start


@pytest.fixture
def serve(model):
    """`serve(project, **variables)` starts a server for this test, on an empty store.

    For a replica: `serve(project, **first.variables)`.
    """
    with starting_servers(model) as start:
        yield start


@pytest.fixture(scope="module")
def serve_module(model):
    """Like `serve`, for a server that a module's tests share."""
    with starting_servers(model) as start:
        yield start
