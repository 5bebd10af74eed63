"""The connections of servers whose headers name the caller: one for each person and token."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from contextvars import Context
from dataclasses import dataclass
from typing import Any, NamedTuple

from ...core.context import Caller
from .config import Limits
from .connection import Connection
from .tools import Catalog, Tool

IDLE_SECONDS = 900
REFRESH_SECONDS = 2
"""How long a turn waits for a newer list than the one that the caller has."""


class _Key(NamedTuple):
    """With AGENT_AUTH=none everyone is one user, and only their tokens tell them apart."""

    user: str
    headers: tuple[tuple[str, str], ...]


@dataclass
class _Kept:
    connection: Connection
    holders: int = 0
    expiry: asyncio.TimerHandle | None = None


class Callers:
    def __init__(self, catalog: Catalog, limits: Limits) -> None:
        self.catalog, self._limits = catalog, limits
        self._kept: dict[_Key, _Kept] = {}
        """The longest unused first."""
        self._closing: set[asyncio.Task[None]] = set()
        self._released = asyncio.Event()

    async def tools(self, caller: Caller) -> list[Tool]:
        if self.catalog.entry.needs_token and not caller.token:
            caller.need_token()
            self.catalog.warn(" takes the caller's token, so callers with none get no tools of it")
            return []
        tools: list[Tool] = []
        with suppress(TimeoutError):
            async with asyncio.timeout(self._limits.connect_seconds) as limit:
                async with self._held(caller) as connection:
                    tools = connection.tools
                    if not connection.first_check.is_set():
                        await connection.first_check.wait()
                    elif connection.is_stale:
                        limit.reschedule(asyncio.get_running_loop().time() + REFRESH_SECONDS)
                        await connection.check().wait()
                    tools = connection.tools
        return tools

    async def call(self, caller: Caller, tool: Tool, arguments: dict[str, Any]) -> str:
        """Between its calls a turn holds no connection, and may get a new one."""
        async with self._held(caller) as connection:
            return await connection.call(tool, arguments)

    async def close(self) -> None:
        for key in list(self._kept):
            self._drop(key)
        await asyncio.gather(*self._closing)

    @asynccontextmanager
    async def _held(self, caller: Caller) -> AsyncIterator[Connection]:
        headers = self.catalog.entry.headers_for(caller)
        key = _Key(caller.user, tuple(headers.items()))
        while key not in self._kept:
            if len(self._kept) < self._limits.connections:
                self._kept[key] = _Kept(Connection(self.catalog, headers, self._limits))
            elif idle := [other for other, kept in self._kept.items() if not kept.holders]:
                # Someone with a new token for each request must not push the others out.
                self._drop(min(idle, key=lambda other: other.user != caller.user))
            else:
                self.catalog.warn(" has all its connections in use (AGENT_MCP_MAX_CONNECTIONS)")
                await self._released.wait()
        kept = self._kept[key]
        kept.holders += 1
        if kept.expiry:
            kept.expiry.cancel()
        try:
            yield kept.connection
        finally:
            kept.holders -= 1
            if not kept.holders and self._kept.get(key) is kept:
                self._kept[key] = self._kept.pop(key)
                later = asyncio.get_running_loop().call_later
                kept.expiry = later(IDLE_SECONDS, self._drop, key, context=Context())
                self._released.set()
                self._released.clear()

    def _drop(self, key: _Key) -> None:
        kept = self._kept.pop(key)
        if kept.expiry:
            kept.expiry.cancel()
        task = asyncio.create_task(kept.connection.close(), context=Context())
        self._closing.add(task)
        task.add_done_callback(self._closing.discard)
