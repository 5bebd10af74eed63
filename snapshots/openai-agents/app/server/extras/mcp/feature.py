"""Offers the tools of the servers in mcp.json to the agent, as <server>_<tool>."""

import asyncio
import hashlib
import logging
import re
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import partial
from pathlib import Path

from ...adapters.contract import ExternalTool
from ...core.errors import ApiError
from ...core.settings import EnvSettings, Seconds, load_settings
from ...turns.agent import Agent
from ...turns.values import Feature
from ...web.server import Server
from .config import matches, read_entries
from .connection import Connection

logger = logging.getLogger(__name__)


class McpSettings(EnvSettings):
    mcp_config: str = "mcp.json"
    mcp_connect_seconds: Seconds = 30


class McpFeature(Feature):
    def __init__(self, server: Server) -> None:
        self._server, self._settings = server, load_settings(McpSettings)

    def lifespan(self) -> AbstractAsyncContextManager[None]:
        return _connected(self._server, self._settings)


@asynccontextmanager
async def _connected(server: Server, settings: McpSettings) -> AsyncIterator[None]:
    connections = [
        Connection(name, entry, settings.mcp_connect_seconds, server.settings.turn_timeout_seconds)
        for name, entry in read_entries(Path(settings.mcp_config)).items()
    ]
    first_attempts = asyncio.gather(*(connection.ready() for connection in connections))
    tasks = [
        asyncio.create_task(connection.keep(partial(_offer, server.agent, connection, [])))
        for connection in connections
    ]
    try:
        await first_attempts
        yield
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


def _offer(agent: Agent, connection: Connection, offered: list[ExternalTool]) -> None:
    """Replace `offered`, this server's part of the agent's tools."""
    tools = [tool for tool in agent.tools if tool not in offered]
    offered.clear()
    names = [listed.name for listed in connection.tools]
    _warn_of_unmatched(connection, names)
    for listed in connection.tools:
        if not connection.entry.offers(listed.name):
            continue
        tool = ExternalTool(
            _tool_name(f"{connection.name}_{listed.name}"),
            listed.description or listed.title or listed.name,
            {"properties": {}} | listed.input_schema,
            partial(connection.call, listed.name),
            needs_approval=connection.entry.gates(listed.name, names),
        )
        try:
            if hasattr(agent, "adapter"):  # until then, start-up does the checking
                agent.adapter.check_tools([*tools, *offered, tool])
            offered.append(tool)
        except ApiError as error:
            logger.error("MCP server %r: left out %s. %s", connection.name, tool.name, error)
    # A steady order keeps providers' prompt caches warm across restarts and replicas.
    agent.tools = sorted([*tools, *offered], key=lambda tool: tool.name)


def _warn_of_unmatched(connection: Connection, names: list[str]) -> None:
    entry, message = connection.entry, "MCP server %r has no tool %r, only %s%s"
    for pattern in entry.tools:
        if not any(matches(name, [pattern]) for name in names):
            logger.warning(message, connection.name, pattern, names, "")
    for pattern in entry.idle_guards(names):
        logger.warning(message, connection.name, pattern, names, ", so each of them needs approval")


def _tool_name(name: str) -> str:
    """A name that every provider accepts. A changed one gets a digest, to stay distinct."""
    if re.fullmatch(r"[A-Za-z][\w-]{0,63}", name, re.ASCII):
        return name
    plain = re.sub(r"[^A-Za-z0-9]+", "_", name).lstrip("_0123456789") or "tool"
    return f"{plain[:57]}_{hashlib.sha256(ascii(name).encode()).hexdigest()[:6]}"
