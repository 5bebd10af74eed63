"""The server's parts, and the order in which they start and stop."""

import asyncio
import signal
import threading
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from types import FrameType
from typing import Any

from fastapi import FastAPI, Request

from ..adapters.contract import Setup
from ..core.context import CURRENT, ToolThreads, exits_contained
from ..core.project import Project
from ..core.settings import Settings
from ..providers import transport
from ..sessions.repository import Sessions
from ..sessions.retention import expire_idle
from ..stores.cache import Cache
from ..stores.contract import Store
from ..turns.agent import ONLY_AGENT, Agent, MakeAdapter
from ..turns.values import Feature
from ..turns.watching import Coordination
from . import auth


class Server:
    def __init__(
        self,
        settings: Settings,
        make_store: Callable[[Settings, Cache[Any]], Store],
        agents: Mapping[str, MakeAdapter] | MakeAdapter,
        authenticate: auth.Authenticator | None = None,
        project: Project | None = None,
        coordination: Coordination | None = None,
    ) -> None:
        self.settings, self.project = settings, project or Project()
        self.cache: Cache[Any] = Cache(settings.cache_max_sessions, settings.cache_max_bytes)
        self.store = make_store(settings, self.cache)
        self.features: list[Feature] = []
        self.sessions = Sessions(settings, self.store, self.cache, self.features)
        named = agents if isinstance(agents, Mapping) else {ONLY_AGENT: agents}
        self.agents = {name: Agent(name, named[name], settings, self.project) for name in named}
        self.agent = next(iter(self.agents.values()))
        """The default."""
        scheduler, watcher = coordination or Coordination()
        self.turns = scheduler(self.sessions, self.agents, self.features)
        self.watcher = watcher(self.sessions, self.turns)
        self.authenticate = authenticate
        self._is_ready = False
        self._starting = asyncio.Lock()
        self._starter: object = None
        self._serving = False

    def add(self, feature: Feature, app: FastAPI) -> None:
        self.features.append(feature)
        feature.routes(app)

    @asynccontextmanager
    async def _running(self) -> AsyncIterator[None]:
        self._starter = asyncio.current_task()
        asyncio.get_running_loop().set_default_executor(ToolThreads())
        async with AsyncExitStack() as stack:
            stack.callback(setattr, self, "_starter", None)
            stack.enter_context(exits_contained())
            await self.store.open()
            stack.push_async_callback(self.store.close)
            for feature in self.features:
                await stack.enter_async_context(feature.lifespan())
            self.authenticate = self.authenticate or auth.built_in(self.settings)
            setup = Setup()
            for feature in self.features:
                setup = feature.setup(setup)
            for agent in self.agents.values():
                await agent.open(setup, stack)
            if not self._is_ready:  # a script starts the server for each turn
                transport.install(self.project.provider)
                for feature in self.features:
                    feature.ready()
                self._is_ready = True
            if seconds := self.settings.retention_seconds:
                stack.callback(asyncio.create_task(expire_idle(self.store, seconds)).cancel)
            self.turns.open()
            stack.push_async_callback(self.turns.drain)
            yield

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        """The application's lifespan."""
        async with self._starting, self._running():
            for number in (signal.SIGTERM, signal.SIGINT):
                self._close_on(number)
            self._serving = True
            try:
                yield
            finally:
                self._serving = False

    @asynccontextmanager
    async def available(self) -> AsyncIterator[None]:
        """For a turn from outside HTTP. If nothing has started the server, this does."""
        if self._serving or (self._starter and CURRENT.get(None)):  # a turn of a script calls
            yield
        elif self._starter is asyncio.current_task():
            raise RuntimeError("run_turn() cannot run while the server starts or stops")
        else:
            async with self._starting, self._running():
                yield

    def _close_on(self, number: signal.Signals) -> None:
        """Start the shutdown clock at the signal: uvicorn says nothing until requests have ended."""
        loop, previous = asyncio.get_running_loop(), signal.getsignal(number)
        if threading.current_thread() is not threading.main_thread() or not callable(previous):
            return

        def handle(received: int, frame: FrameType | None) -> None:
            if not loop.is_closed():
                loop.call_soon_threadsafe(self.turns.close)
            previous(received, frame)

        signal.signal(number, handle)


def server_of(request: Request) -> Server:
    server: Server = request.app.state.server
    return server
