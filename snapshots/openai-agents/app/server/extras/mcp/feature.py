"""Adds the tools of the servers in mcp.json to each turn."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ...adapters.contract import ExternalTool
from ...core.context import Caller
from ...core.errors import ApiError, StartupError
from ...core.settings import Count, EnvSettings, Seconds, load_settings
from ...sessions.views import HeldSession
from ...turns.agent import Agent
from ...turns.values import Feature, Prepared
from ...web.server import Server
from .callers import Callers
from .config import Limits, read_entries
from .connection import Connection
from .tools import Catalog, Tool


class McpSettings(EnvSettings):
    mcp_config: str = "mcp.json"
    mcp_connect_seconds: Seconds = 30
    mcp_call_seconds: Seconds | None = None
    mcp_max_connections: Count = 100


class Offer(NamedTuple):
    catalog: Catalog
    tool: ExternalTool


class McpFeature(Feature):
    def __init__(self, server: Server) -> None:
        self._server, self._settings = server, load_settings(McpSettings)
        self._shared: list[Connection] = []
        self._personal: list[Callers] = []
        self._at_start: set[tuple[str, str]] = set()

    @asynccontextmanager
    async def lifespan(self) -> AsyncIterator[None]:
        own, settings = self._settings, self._server.settings
        longest_turn = max(settings.turn_timeout_seconds, settings.background_timeout_seconds)
        limits = Limits(
            own.mcp_connect_seconds, own.mcp_call_seconds, longest_turn, own.mcp_max_connections
        )
        catalogs = [Catalog(*each) for each in read_entries(Path(own.mcp_config)).items()]
        self._personal = [Callers(each, limits) for each in catalogs if each.entry.is_personal]
        self._shared = [
            Connection(each, each.entry.headers, limits)
            for each in catalogs
            if not each.entry.is_personal
        ]
        try:
            for connection in self._shared:
                await connection.first_check.wait()
            yield
        finally:
            closing = [each.close() for each in self._shared]
            await asyncio.gather(*closing, *(each.close() for each in self._personal))

    def ready(self) -> None:
        offers, agents = self._shared_offers(), [*self._server.agents.values()]
        # One that takes no tools at all goes without, as long as another has a use for them.
        for agent in [each for each in agents if not _objection(each, [])] or agents:
            if offers and (objection := _objection(agent, [tool for _, tool in offers])):
                raise StartupError(f"MCP's tools cannot be added to {agent.name!r}. {objection}")
        self._at_start = {(catalog.name, tool.name) for catalog, tool in offers}

    def added_tools(self) -> list[ExternalTool]:
        return [tool for _, tool in self._shared_offers()]

    async def prepare(self, session: HeldSession, prepared: Prepared) -> Prepared:
        offers = await self._personal_offers(prepared.turn.caller)
        tools = self._fitting(prepared.agent, [*self._shared_offers(), *offers], prepared.tools)
        # A steady order keeps providers' prompt caches warm across restarts and replicas.
        return replace(prepared, tools=[*prepared.tools, *sorted(tools, key=lambda t: t.name)])

    def _shared_offers(self) -> list[Offer]:
        return [_offer(each.catalog, t, each.call) for each in self._shared for t in each.tools]

    async def _personal_offers(self, caller: Caller) -> list[Offer]:
        lists = await asyncio.gather(*(each.tools(caller) for each in self._personal))
        return [
            _offer(each.catalog, tool, partial(each.call, caller))
            for each, tools in zip(self._personal, lists, strict=True)
            for tool in tools
        ]

    def _fitting(
        self, agent: Agent, offers: list[Offer], others: Sequence[ExternalTool]
    ) -> list[ExternalTool]:
        """Less those that the agent cannot take. A tool that came after the start gives way."""
        tools = [tool for _, tool in offers]
        if not (tools and _objection(agent, [*others, *tools])):
            return tools
        tools.clear()
        offers.sort(key=lambda offer: (offer.catalog.name, offer.tool.name) not in self._at_start)
        for catalog, tool in offers:
            if objection := _objection(agent, [*others, *tools, tool]):
                catalog.warn(f": left out {tool.name} for {agent.name!r}. {objection}")
            else:
                tools.append(tool)
        return tools


def _objection(agent: Agent, tools: list[ExternalTool]) -> str | None:
    try:
        agent.adapter.check_tools(tools)
    except ApiError as error:
        return error.message
    return None


def _offer(catalog: Catalog, tool: Tool, call: Callable[..., Awaitable[str]]) -> Offer:
    described = (tool.name, tool.description, tool.parameters)
    return Offer(catalog, ExternalTool(*described, partial(call, tool), tool.needs_approval))
