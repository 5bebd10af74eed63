"""One MCP server: connected once for all sessions, and again whenever it is lost."""

import asyncio
import base64
import json
import logging
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from contextvars import copy_context
from typing import Any

import httpx2
from mcp import Client, MCPError, StdioServerParameters, types
from mcp.client.streamable_http import streamable_http_client

from ...core.context import current_turn
from ...core.errors import ToolError, causes
from .config import Entry

logger = logging.getLogger(__name__)
CHECK_SECONDS = 30
# A server that restarted refuses its old clients. Only such a call is safe to send again.
FORGOTTEN = ("Session not found", "Session terminated")


class Connection:
    def __init__(self, name: str, entry: Entry, connect_seconds: float, seconds: float) -> None:
        self.name = name
        self.entry = entry
        self.tools: list[types.Tool] = []
        """As last listed. They stay while the server is down, so a call can say so."""
        self._connect_seconds = connect_seconds
        self._request_seconds = seconds
        self._client: Client | None = None
        self._check_now = asyncio.Event()
        self._checked = asyncio.Event()

    async def ready(self) -> Client | None:
        """The client, after one attempt to connect if there is none."""
        if self._client is None:
            self._check_now.set()
            await self._checked.wait()
        return self._client

    async def call(self, tool: str, arguments: dict[str, Any]) -> str:
        problem = "is down, so the tool did not run"
        for _ in range(2):
            if not (client := await self.ready()):
                break
            try:
                return _text(tool, await _call(client, tool, arguments))
            except MCPError as error:
                self._client = None  # until a check has shown that it still works
                self._check_now.set()
                if error.message not in FORGOTTEN:
                    problem = f"gave no result ({_reason(error)}). The tool may have run"
                    break
        logger.warning("MCP server %r %s", self.name, problem)
        return f"Error: the MCP server {self.name!r} {problem}."

    async def keep(self, on_new_tools: Callable[[], None]) -> None:
        """Runs until cancelled. The SDK needs one task to both open and close a connection."""
        failures = 0
        while True:
            try:
                async with AsyncExitStack() as stack:
                    async with asyncio.timeout(self._connect_seconds):
                        client = await self._connect(stack)
                        tools = await _list_tools(client)
                    logger.info("MCP server %r is connected, with %d tools", self.name, len(tools))
                    failures = -1
                    while True:
                        if tools != self.tools:
                            self.tools = tools
                            on_new_tools()
                        self._client = client
                        await self._rest(CHECK_SECONDS)
                        tools = await _list_tools(client)
            except Exception as error:
                if (task := asyncio.current_task()) and task.cancelling():
                    return  # closing failed, and that hid the cancellation
                self._client = None
                failures += 1
                logger.warning("MCP server %r is down: %s", self.name, _reason(error))
                logger.debug("MCP server %r failed", self.name, exc_info=error)
            # Calls wait for the first attempt after a loss.
            await (self._rest(min(2**failures, CHECK_SECONDS)) if failures else asyncio.sleep(0.2))

    async def _rest(self, seconds: float) -> None:
        self._check_now.clear()
        self._checked.set()
        self._checked.clear()
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._check_now.wait()

    async def _connect(self, stack: AsyncExitStack) -> Client:
        entry = self.entry
        target: Any
        if entry.command:
            target = StdioServerParameters(
                command=entry.command, args=entry.args, env=entry.env, cwd=entry.cwd
            )
        else:
            timeout = httpx2.Timeout(self._request_seconds, connect=self._connect_seconds)
            http = httpx2.AsyncClient(headers=entry.headers, timeout=timeout)
            await stack.enter_async_context(http)
            target = streamable_http_client(entry.url, http_client=http)
        client = Client(target, read_timeout_seconds=self._request_seconds, cache=None)
        return await stack.enter_async_context(client)


async def _list_tools(client: Client) -> list[types.Tool]:
    page = await client.list_tools()
    tools = list(page.tools)
    while page.next_cursor:
        page = await client.list_tools(cursor=page.next_cursor)
        tools += page.tools
    return tools


async def _call(client: Client, tool: str, arguments: dict[str, Any]) -> types.CallToolResult:
    # The SDK reports from a task of its own, which knows neither the turn nor the call.
    context, report, running = copy_context(), current_turn().progress, True

    async def on_progress(progress: float, total: float | None, message: str | None) -> None:
        count = f"{progress:.12g}" + (f" of {total:.12g}" if total else "")
        if running:  # a late report would be taken for another call's
            context.run(report, f"{message} ({count})" if message and total else message or count)

    try:
        return await client.call_tool(tool, arguments, progress_callback=on_progress)
    finally:
        running = False


def _attached(name: str, media_type: str | None, data: str) -> str:
    try:
        return current_turn().attach(name, base64.b64decode(data), media_type)
    except (ToolError, ValueError) as error:
        return f"[{media_type or 'binary'} content left out. {error}]"


def _text(tool: str, result: types.CallToolResult) -> str:
    parts = []
    for block in result.content:
        item = block.resource if isinstance(block, types.EmbeddedResource) else block
        if isinstance(item, types.TextContent | types.TextResourceContents):
            parts.append(item.text)
        elif isinstance(item, types.ResourceLink):
            parts.append(f"{item.name}: {item.uri}")
        elif isinstance(item, types.BlobResourceContents):
            parts.append(_attached(item.uri, item.mime_type, item.blob))
        else:
            parts.append(_attached(tool, item.mime_type, item.data))
    if not parts and result.structured_content is not None:
        parts.append(json.dumps(result.structured_content, ensure_ascii=False))
    return ("Error: " if result.is_error else "") + "\n".join(parts)


def _reason(error: BaseException) -> str:
    """Kinds only: the text may quote a url or header that holds a key."""
    kinds = (
        f"MCP error {cause.code}" if type(cause) is MCPError else type(cause).__name__
        for cause in causes(error)
        if not isinstance(cause, BaseExceptionGroup)
    )
    return ", ".join(list(dict.fromkeys(kinds))[:2])
