from contextlib import ExitStack, contextmanager

import pytest

from app.demo.server import scripted_model
from tests.harness import Model, Server
from tests.harness.stores import store_variables


@pytest.fixture(scope="session")
def model():
    """The recording model, speaking Chat Completions and Responses."""
    model = Model()
    with scripted_model(model, "openai") as model.environment:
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
