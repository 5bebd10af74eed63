# mypy: ignore-errors
"""Runs your main.py in this process, on the scripted model and on sessions kept in memory."""

import os
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from fastapi.testclient import TestClient

from .model import Model
from .store import MemoryStore
from .subject import PACKAGE, Caller, project, scripted_model

MODEL = Model()
REMOVED = (
    *("AGENT_", "AGENTSERVER_", "PORT", "WEB_CONCURRENCY", "OTEL_", "LANGSMITH_", "LANGCHAIN_"),
    *("OPENAI_", "AZURE_", "ANTHROPIC_", "AWS_", "GOOGLE_", "GEMINI_"),
)
VARIABLES = {
    # Small limits, which a few turns can reach.
    "AGENT_HISTORY_TURNS": "4",
    "AGENT_CACHE_MAX_SESSIONS": "8",
    # No .env, for the server or for `load_dotenv`.
    "PYTHON_DOTENV_DISABLED": "1",
    # What libraries would otherwise contact by themselves.
    "AWS_EC2_METADATA_DISABLED": "true",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
}


class Server:
    def __init__(self, http, model):
        self.http = http
        """For any route. A request is authenticated for real, unless X-Test-User names a user."""
        self.settings = http.app.state.server.settings
        self._model = model

    def post(self, prompt, session=None, *, user="ana", headers=None, **fields):
        body = {"prompt": prompt, "session_id": session, **fields}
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
        if missing := [tool for tool in tools if tool not in self._model.asked(prompt)[0].tools]:
            pytest.skip(f"the agent has no {missing[0]}")


def pytest_load_initial_conftests(early_config):
    """Keep your keys, settings, store and MCP servers out, before any test file can import your code."""
    for name in [name for name in os.environ if name.upper().startswith(REMOVED)]:
        del os.environ[name]
    stack = ExitStack()
    early_config.add_cleanup(stack.close)
    os.environ.update(
        VARIABLES | stack.enter_context(scripted_model(MODEL, project.PROJECT.provider))
    )
    no_servers = Path(stack.enter_context(TemporaryDirectory()), "mcp.json")
    no_servers.write_text('{"mcpServers": {}}', "utf-8")
    os.environ["AGENT_MCP_CONFIG"] = str(no_servers)
    project.store = MemoryStore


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
