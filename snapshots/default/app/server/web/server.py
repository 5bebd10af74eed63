"""The server's parts, and the order in which they start and stop."""

import asyncio
import signal
import threading
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from types import FrameType
from typing import Any

from fastapi import FastAPI, Request

from ..adapters.contract import Setup
from ..core import process
from ..core.context import CURRENT
from ..core.project import Project
from ..core.settings import Settings, name_those_in_env_file
from ..providers import sdks
from ..sessions import lists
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
        self.is_guest = self.project.guest
        """Whether it is part of someone else's program."""
        self.is_serving = False
        self.is_for_one_turn = False
        """Whether it was started by a script's `run_turn`, and not by its lifespan."""
        self._is_ready = False
        self._starting = asyncio.Lock()
        self._starter: object = None

    @property
    def has_process(self) -> bool:
        """Whether it may set what is global: the environment, logging, signals and tracing."""
        return process.is_taken() or not self.is_guest

    def add(self, feature: Feature, app: FastAPI) -> None:
        self.features.append(feature)
        feature.routes(app)

    @asynccontextmanager
    async def _running(self, for_one_turn: bool = False) -> AsyncIterator[None]:
        stack, self.is_for_one_turn = AsyncExitStack(), for_one_turn
        try:
            with process.inside():
                await self._start(stack)
            yield
        finally:
            with process.inside():
                await stack.aclose()

    async def _start(self, stack: AsyncExitStack) -> None:
        self._starter = asyncio.current_task()
        stack.callback(setattr, self, "_starter", None)
        stack.enter_context(process.loop_wrapped())
        if self.has_process:
            stack.enter_context(process.borrowed(self.settings.log_level))
        if self.project.guest and not self._is_ready:
            name_those_in_env_file(listens=process.is_taken())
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
            sdks.install()
            for feature in self.features:
                feature.ready()
            self._is_ready = True
        if seconds := self.settings.retention_seconds:
            stack.callback(asyncio.create_task(expire_idle(self.store, seconds)).cancel)
        if self.store.shared:
            stack.callback(asyncio.create_task(lists.settle(self.store)).cancel)
        self.turns.open()
        stack.push_async_callback(self.turns.drain)

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        """The application's lifespan."""
        if self.is_serving:  # it is mounted in two places
            yield
            return
        async with AsyncExitStack() as stack:
            async with self._starting:
                await stack.enter_async_context(self._running())
                for number in (signal.SIGTERM, signal.SIGINT):
                    stack.enter_context(self._closing_on(number))
                self.is_serving = True
            try:
                yield
            finally:
                self.is_serving = False
                async with self._starting:
                    await stack.aclose()

    @asynccontextmanager
    async def available(self) -> AsyncIterator[None]:
        """For a turn from outside HTTP. If nothing has started the server, this does."""
        if not (self.is_serving or (self._starter and CURRENT.get(None))):  # a script's turn calls
            if self._starter is asyncio.current_task():
                raise RuntimeError("run_turn() cannot run while the server starts or stops")
            async with self._starting:
                if not self.is_serving:  # or it was a lifespan that this waited for
                    async with self._running(for_one_turn=True):
                        yield
                    return
        yield

    @contextmanager
    def _closing_on(self, number: signal.Signals) -> Iterator[None]:
        """Start the shutdown clock at the signal: uvicorn says nothing until requests have ended."""
        loop, previous = asyncio.get_running_loop(), signal.getsignal(number)
        is_main = threading.current_thread() is threading.main_thread()
        if not (self.has_process and is_main and callable(previous)):
            yield
            return

        def handle(received: int, frame: FrameType | None) -> None:
            if not loop.is_closed():
                loop.call_soon_threadsafe(self.turns.close)
            previous(received, frame)

        signal.signal(number, handle)
        try:
            yield
        finally:
            if signal.getsignal(number) is handle:
                signal.signal(number, previous)


def server_of(request: Request) -> Server:
    server: Server = request.app.state.server
    return server
