"""One run of a program, or one session with an HTTP server."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from contextvars import copy_context
from typing import Any

from mcp import Client, MCPError, StdioServerParameters, stdio_client, types
from mcp.client.streamable_http import streamable_http_client

from ...adapters.reply import encodable
from ...core.context import current_turn
from .config import Entry, Limits
from .http import HttpClient, delivering
from .messages import AS_SENT, Inbox
from .tools import Listing

logger = logging.getLogger(__name__)
LISTEN_AGAIN_SECONDS = 30


class DownError(Exception):
    """Its text holds no key."""


class Session:
    _client: Client

    def __init__(
        self, entry: Entry, headers: dict[str, str], limits: Limits, on_change: Callable[[], object]
    ) -> None:
        self.calls: set[object] = set()
        """One for each that is running."""
        self._entry, self._headers, self._limits = entry, headers, limits
        self._on_change = on_change
        self._inbox = Inbox()
        self._is_retired = False
        self._closing = asyncio.Event()
        self._opened: asyncio.Future[Listing | DownError] = asyncio.Future()
        self.task = asyncio.create_task(self._run())

    @property
    def is_over(self) -> bool:
        return self._is_retired or self._inbox.has_ended or self.task.done()

    async def opened(self) -> Listing:
        if isinstance(outcome := await asyncio.shield(self._opened), DownError):
            raise outcome
        return outcome

    def retire(self) -> None:
        """Close it once its calls have ended."""
        self._is_retired = True
        if not self.calls:
            self._closing.set()

    async def close(self) -> None:
        self._is_retired = True
        self._closing.set()
        if not self._opened.done():
            self.task.cancel()
        await asyncio.wait([self.task])

    async def list_tools(self) -> Listing:
        with delivering() as delivery:
            try:
                async with asyncio.timeout(self._limits.connect_seconds):
                    return await _list_tools(self._client)
            except Exception as error:
                if delivery.was_disowned:
                    self.retire()
                raise DownError(delivery.reason(error)) from error

    async def call(self, tool: str, arguments: dict[str, Any]) -> dict[str, Any]:
        """The result as the server wrote it. When this is cancelled, the SDK tells the server."""
        # The SDK reports from a task of its own, which knows neither the turn nor the call.
        context, report, call = copy_context(), current_turn().progress, object()

        async def on_progress(progress: float, total: float | None, message: str | None) -> None:
            count = f"{progress:.12g}" + (f" of {total:.12g}" if total else "")
            text = f"{message} ({count})" if message and total else message or count
            if call in self.calls:  # a late report would be taken for another call's
                context.run(report, text)

        arguments = encodable(arguments)  # an error in writing them would end the session
        self.calls.add(call)
        try:
            async with asyncio.timeout(self._limits.call_seconds):
                result = await self._client.call_tool(tool, arguments, None, on_progress)
            return dict((result.meta or {})[AS_SENT])
        finally:
            self.calls.remove(call)
            if self._is_retired:
                self.retire()

    async def _run(self) -> None:
        """The SDK needs one task to both open and close a connection."""
        down = DownError("closed")
        with delivering() as delivery:
            try:
                async with AsyncExitStack() as stack:
                    async with asyncio.timeout(self._limits.connect_seconds):
                        await self._connect(stack)
                        listing = await _list_tools(self._client)
                    if not self._entry.is_personal:
                        stack.callback(asyncio.create_task(self._listen()).cancel)
                    self._opened.set_result(listing)
                    await self._closing.wait()
            except Exception as error:
                logger.debug("an MCP session failed", exc_info=error)
                down = DownError(delivery.reason(error))
            finally:
                if not self._opened.done():
                    self._opened.set_result(down)

    async def _connect(self, stack: AsyncExitStack) -> None:
        entry = self._entry
        if entry.command:
            program = StdioServerParameters(
                command=entry.command,
                args=entry.args,
                env=entry.env,
                cwd=entry.cwd,
                encoding_error_handler="replace",
            )
            transport = stdio_client(program)
        else:
            http = HttpClient(entry.url, self._headers, self._limits)
            await stack.enter_async_context(http)
            transport = streamable_http_client(entry.url, http_client=http, max_sse_event_size=None)
        client = Client(self._inbox.around(transport), message_handler=self._notice, cache=None)
        self._client = await stack.enter_async_context(client)

    async def _notice(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self._on_change()

    async def _listen(self) -> None:
        """Newer servers tell of changes only when asked. If this fails, the checks find them."""
        tools = self._client.server_capabilities.tools
        while tools and tools.list_changed:
            with suppress(Exception):
                async with self._client.listen(tools_list_changed=True) as changes:
                    self._on_change()  # for any since the last listing
                    async for _ in changes:
                        self._on_change()
            await asyncio.sleep(LISTEN_AGAIN_SECONDS)


async def _list_tools(client: Client) -> Listing:
    listing, cursor, asked = Listing(), None, set[str | None]()
    while cursor not in asked:  # some servers repeat their last cursor for ever
        asked.add(cursor)
        try:
            page = await client.list_tools(cursor=cursor)
        except MCPError as error:
            # An empty cursor is a cursor, but some servers mean by it that there is no more.
            is_end = cursor == "" and error.code == types.INVALID_PARAMS
            has_none = error.code == types.METHOD_NOT_FOUND and not client.server_capabilities.tools
            if is_end or has_none:
                break
            raise
        as_sent = {tool["name"]: tool for tool in (page.meta or {})[AS_SENT]}
        listing.tools |= as_sent
        listing.refused |= as_sent.keys() - {tool.name for tool in page.tools}
        cursor = page.next_cursor
    return listing
