# mypy: ignore-errors
"""Runs your main.py in this process, on the scripted model and on sessions kept in memory."""

import atexit
import os
from functools import cache
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from fastapi.testclient import TestClient

from .model import Model
from .subject import PACKAGE, ApiError, Caller, MemoryStore, Prompt, example, go_offline

MODEL = Model()
OUTER_ENVIRONMENT = dict(os.environ)
REMOVED = (
    *("AGENT_", "AGENTSERVER_", "WEB_CONCURRENCY", "OTEL_", "LANGSMITH_", "LANGCHAIN_"),
    *("OPENAI_", "AZURE_", "ANTHROPIC_", "AWS_", "GOOGLE_", "GEMINI_"),
)
VARIABLES = {
    # Small limits, which a few turns can reach.
    "AGENT_HISTORY_TURNS": "4",
    "AGENT_CACHE_MAX_SESSIONS": "8",
    # No .env, for the server or for `load_dotenv`.
    "PYTHON_DOTENV_DISABLED": "1",
    # Or boto3 would find your own.
    "AWS_ACCESS_KEY_ID": "scripted",
    "AWS_SECRET_ACCESS_KEY": "scripted",
    # What libraries would otherwise contact by themselves.
    "AWS_EC2_METADATA_DISABLED": "true",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
}


class Server:
    def __init__(self, http, model, agent=None):
        self.http = http
        """For any route. A request is authenticated for real, unless X-Test-User names a user."""
        self.settings = http.app.state.server.settings
        self._model, self._agent = model, agent
        agents = http.app.state.server.agents
        self.adapter = agents[agent or next(iter(agents))].adapter
        self.takes_messages = self.adapter.input_schema is None

    def of(self, agent):
        """The same server, with each turn going to the agent of that name."""
        return Server(self.http, self._model, agent)

    def post(self, prompt, session=None, *, user="ana", headers=None, **fields):
        """An agent that takes only `input` gets a made-up one, with the prompt in its strings."""
        body = {"prompt": prompt, "session_id": session, **fields}
        if self._agent:
            body.setdefault("agent", self._agent)
        if prompt and not self.takes_messages and not self._takes_text(prompt):
            body |= {"prompt": None, "input": example(self.adapter.input_schema, prompt)}
        headers = {"X-Test-User": user, **(headers or {})}
        return self.http.post("/invocations", json=body, headers=headers)

    def ask(self, prompt, session=None, **options):
        """The reply of a turn that must succeed."""
        response = self.post(prompt, session, **options)
        assert response.status_code == 200, response.text
        return response.json()

    def read(self, session, *, user="ana"):
        return self.http.get(f"/sessions/{session}", headers={"X-Test-User": user})

    def skip_without(self, *tools):
        """Skip the test unless the agent offers its model these tools."""
        self.ask(prompt := self._model.script())
        offered = [tool for first in self._model.asked(prompt)[:1] for tool in first.tools]
        if missing := [tool for tool in tools if tool not in offered]:
            pytest.skip(f"the agent has no {missing[0]}")

    def _takes_text(self, prompt):
        try:
            self.adapter.check_input(Prompt.of(prompt))
        except ApiError:
            return False
        return True


@cache
def isolate():
    """Keep your keys, settings, store and MCP servers out, and every provider out of reach."""
    for name in [name for name in os.environ if name.upper().startswith(REMOVED)]:
        del os.environ[name]
    os.environ.pop("PORT", None)
    os.environ.update(VARIABLES)
    go_offline(MODEL)
    folder = TemporaryDirectory()
    atexit.register(folder.cleanup)
    no_servers = Path(folder.name, "mcp.json")
    no_servers.write_text('{"mcpServers": {}}', "utf-8")
    os.environ["AGENT_MCP_CONFIG"] = str(no_servers)
    import_module(f"{PACKAGE}.server.application").store_maker = lambda given: MemoryStore


def pytest_load_initial_conftests():
    isolate()  # before any test file can import your code


@pytest.fixture(scope="session")
def model():
    return MODEL


@pytest.fixture(scope="session")
def server(model):
    app = import_module(f"{PACKAGE}.main").app
    with TestClient(app, base_url="http://127.0.0.1", client=("127.0.0.1", 1)) as http:
        real = app.state.server.authenticate

        async def authenticate(request):
            user = request.headers.get("X-Test-User")
            return Caller(user) if user else await real(request)

        app.state.server.authenticate = authenticate
        yield Server(http, model)
