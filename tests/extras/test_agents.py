"""Extras that add tools, where one agent can take what another cannot. In this process."""

import json
from contextlib import asynccontextmanager

import pytest
from mcp.server.mcpserver import MCPServer

from app.server.adapters.contract import refuse_name_clash
from app.server.core.errors import ApiError, StartupError
from app.server.core.events import Prompt
from app.server.core.project import Project
from app.server.core.settings import Settings
from app.server.extras.mcp.feature import McpFeature
from app.server.extras.memory.feature import MemoryFeature
from app.server.stores.memory.store import MemoryStore
from app.server.turns.values import TurnRequest
from app.server.web.server import Server
from tests.extras.mcp_in_process import ANA, CallingAdapter, serving


class Owning(CallingAdapter):
    """It has tools of these names. With None, it takes none."""

    def __init__(self, names):
        super().__init__(None)
        self._names = names

    def check_tools(self, tools):
        if self._names is None:
            raise ApiError("invalid_request", "It takes no tools.")
        refuse_name_clash(tools, self._names)


@asynccontextmanager
async def offering(feature, **owned):
    agents = {name: lambda _, names=names: Owning(names) for name, names in owned.items()}
    server = Server(Settings(), MemoryStore, agents, project=Project(framework="calling"))
    server.features.append(feature(server))

    async def offered(name):
        request = TurnRequest(Prompt.of(json.dumps([name, None, {}])), agent=name)
        await server.turns.start(ANA, name, "-", request).result()
        return set(server.agents[name].adapter.runs[name])

    async with server.available():
        yield [await offered(name) for name in owned]


async def test_each_agent_gets_the_memory_tools_that_it_can_take():
    async with offering(MemoryFeature, a={"recall"}, b=set(), c=None) as offered:
        assert offered == [{"remember"}, {"recall", "remember"}, set()]


async def test_mcp_tools_are_checked_for_each_agent(tmp_path, monkeypatch):
    shop = MCPServer("shop", log_level="ERROR")
    shop.tool(name="find")(lambda: "Found.")
    with serving(shop.streamable_http_app()) as url:
        (path := tmp_path / "mcp.json").write_text(
            json.dumps({"mcpServers": {"shop": {"url": url}}})
        )
        monkeypatch.setenv("AGENT_MCP_CONFIG", str(path))
        async with offering(McpFeature, a=None, b=set()) as offered:
            assert offered == [set(), {"shop_find"}]
        for owned in ({"a": set(), "b": {"shop_find"}}, {"b": None}):
            with pytest.raises(StartupError, match="cannot be added to 'b'"):
                async with offering(McpFeature, **owned):
                    pass
