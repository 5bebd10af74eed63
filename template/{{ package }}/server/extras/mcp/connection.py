"""One MCP server under one set of headers: connected once, and again whenever it is lost."""

import asyncio
import logging
import time
from contextlib import suppress
from contextvars import Context
from typing import Any

from .config import Limits
from .http import delivering
from .results import failure_text, result_text
from .session import DownError, Session
from .tools import Catalog, Listing, Tool

logger = logging.getLogger(__name__)
CHECK_SECONDS = 30
PAUSE_SECONDS = 0.2
"""The least time between checks, however many ask for one."""
MISSED_CHECKS = 3
"""In a row, before a session that the server has not ended is given up."""


class Connection:
    def __init__(self, catalog: Catalog, headers: dict[str, str], limits: Limits) -> None:
        self.catalog = catalog
        self.tools: list[Tool] = []
        """As last listed. They stay while the server is down, so a call can say so."""
        self._headers, self._limits = headers, limits
        self._listing: Listing | None = None
        self._listed_at = 0.0
        self._session: Session | None = None
        self._sessions: set[Session] = set()
        """Also those that are opening, or finishing their calls."""
        self._missed = 0
        self._slow_calls: set[object] = set()
        self._asked, self._next_check = asyncio.Event(), asyncio.Event()
        self.first_check = self._next_check
        # It outlives the turn that may have made it.
        self._task = asyncio.create_task(self._keep(), context=Context())

    @property
    def is_stale(self) -> bool:
        return self._listing is None or time.monotonic() - self._listed_at > CHECK_SECONDS

    def check(self) -> asyncio.Event:
        """List the tools soon, connecting if need be. The event is set when that has been tried."""
        self._asked.set()
        return self._next_check

    async def call(self, tool: Tool, arguments: dict[str, Any]) -> str:
        """It is sent again only if the server has proved that it did not run."""
        name = self.catalog.name
        for _ in range(2):
            if not self._session or self._session.is_over:
                await self.check().wait()
            if not (session := self._session) or session.is_over:
                break
            with delivering() as delivery:
                try:
                    result = await session.call(tool.own_name, tool.own_arguments(arguments))
                except Exception as error:
                    failure = error
                else:
                    return result_text(tool.own_name, result)
            checked = self.check()
            if delivery.never_arrived:
                break
            if delivery.was_disowned:  # the check shows whether that was about the session
                await checked.wait()
                if session.is_over:
                    continue
            reason = delivery.reason(failure)
            logger.warning("MCP server %r gave %s no result: %s", name, tool.name, reason)
            return failure_text(name, failure, delivery)
        logger.warning("MCP server %r is down, so %s did not run", name, tool.name)
        return f"Error: the MCP server {name!r} is down, so the tool did not run."

    async def close(self) -> None:
        self._task.cancel()
        await asyncio.wait([self._task])
        await asyncio.gather(*(session.close() for session in self._sessions))

    async def _keep(self) -> None:
        while True:
            checked, self._next_check = self._next_check, asyncio.Event()
            self._asked.clear()
            try:
                self._take(await self._list())
                self._missed = 0
            except Exception as error:
                if not self._missed and self._session:
                    self._slow_calls = set(self._session.calls)
                self._missed += 1
                reason = error if isinstance(error, DownError) else type(error).__name__
                logger.warning("MCP server %r is down: %s", self.catalog.name, reason)
                logger.debug("MCP server %r failed", self.catalog.name, exc_info=error)
            finally:
                checked.set()
            await self._rest()

    async def _rest(self) -> None:
        """A person's credentials are used only when they have a turn."""
        seconds = min(2**self._missed, CHECK_SECONDS) if self._missed else CHECK_SECONDS
        await asyncio.sleep(PAUSE_SECONDS)
        with suppress(TimeoutError):
            async with asyncio.timeout(None if self.catalog.entry.is_personal else seconds):
                await self._asked.wait()

    async def _list(self) -> Listing:
        """A session may hold calls and state, so it stays until a new one is known to work."""
        old, entry = self._session, self.catalog.entry
        if old and not old.is_over:
            try:
                return await old.list_tools()
            except DownError:
                # A program that does one thing at a time misses every check during a slow call.
                has_excuse = self._missed + 1 < MISSED_CHECKS or self._slow_calls & old.calls
                if has_excuse and not old.is_over:
                    raise
        if old and entry.command:
            await old.close()  # it may hold a lock or a port
        new = Session(entry, self._headers, self._limits, self.check)
        self._sessions.add(new)
        new.task.add_done_callback(lambda _: self._sessions.discard(new))
        listing = await new.opened()
        self._session = new
        if old:
            old.retire()
        level = logging.DEBUG if entry.is_personal else logging.INFO
        message = "MCP server %r is connected, with %d tools"
        logger.log(level, message, self.catalog.name, len(listing.tools))
        return listing

    def _take(self, listing: Listing) -> None:
        if listing != self._listing:
            self.tools = self.catalog.tools(listing)
        self._listing, self._listed_at = listing, time.monotonic()
