"""Real turns with the MCP extra in this process, around an agent that only calls a tool."""

import asyncio
import json
import socket
import threading
from contextlib import AsyncExitStack, contextmanager

import pytest
import uvicorn

from app.server import Caller
from app.server.adapters.contract import Outcome, refuse_name_clash
from app.server.core.events import Prompt
from app.server.core.settings import Settings
from app.server.extras.mcp import connection
from app.server.extras.mcp.feature import McpFeature
from app.server.stores.memory.store import MemoryStore
from app.server.turns.values import TurnRequest
from app.server.web.server import Server
from tests.extras.mcp_by_hand import ByHand
from tests.harness import new_id

ANA = Caller("ana", "token-of-ana")


class CallingAdapter:
    framework, filters = "calling", ()

    def __init__(self, setup):
        self.runs = {}

    def check_tools(self, tools):
        refuse_name_clash(tools, {"shop_own"})

    def check_input(self, prompt):
        pass

    async def run(self, run):
        key, name, arguments = json.loads(run.input.text)
        tools = {tool.name: tool for tool in run.tools}
        self.runs[key] = await tools[name].call(arguments) if name else tools
        return Outcome([])


class Agent:
    def __init__(self, server):
        self.server = server

    def start(self, tool, arguments=None, caller=ANA, **options):
        request = TurnRequest(Prompt.of(json.dumps([key := new_id(), tool, arguments or {}])))
        return self.server.turns.start(caller, key, "-", request, **options)

    async def result(self, turn):
        async with asyncio.timeout(20):
            await turn.result()
        return self.server.agent.adapter.runs[turn.key.session_id]

    async def call(self, tool, caller=ANA, /, **arguments):
        return await self.result(self.start(tool, arguments, caller))

    async def tools(self, caller=ANA):
        return await self.call(None, caller)


@pytest.fixture
async def connect(tmp_path, monkeypatch):
    """`async with connect(shop={...}) as agent`. Names in capitals are settings."""
    monkeypatch.setattr(connection, "PAUSE_SECONDS", 0.005, raising=False)

    class Connected(AsyncExitStack):
        def __init__(self, **given):
            super().__init__()
            servers = {name: entry for name, entry in given.items() if not name.isupper()}
            (path := tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": servers}))
            for name, value in (given | {"AGENT_MCP_CONFIG": path}).items():
                if name.isupper():
                    monkeypatch.setenv(name, str(value))

        async def __aenter__(self):
            server = Server(Settings(), MemoryStore, CallingAdapter)
            server.features.append(McpFeature(server))
            await self.enter_async_context(server.available())
            return Agent(server)

    return Connected


@pytest.fixture
def shop():
    with ByHand().serving() as server:
        yield server


async def until(condition):
    async with asyncio.timeout(20):
        while not (await found if asyncio.iscoroutine(found := condition()) else found):
            await asyncio.sleep(0.01)


@contextmanager
def serving(app):
    """Yields the address of an SDK's server."""
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=1))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        finally:
            server.should_exit = True
            thread.join(10)
