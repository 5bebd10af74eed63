"""Runs DBOS beside the server, and keeps it in step with the store.

The store has every schedule and every event that is not yet delivered, in their sessions. DBOS
only says when, so losing its tables loses nothing, and erasing a session leaves nothing in them.
"""

import asyncio
import logging
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from contextvars import copy_context
from functools import partial
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Protocol

from pydantic import SecretStr

from ...core.errors import ApiError, StartupError
from ...core.settings import EnvSettings, load_settings
from ...stores.contract import Key
from ...turns.values import Feature
from ...web.server import Server

if TYPE_CHECKING:
    from .dbos_engine import Engine

logger = logging.getLogger(__name__)
SWEPT_PER_SECOND = 100
"""Sweeps grow rarer with more to look at, as when the receiver has long been down."""


class JobsSettings(EnvSettings):
    jobs_url: SecretStr | None = None


class Duty(Protocol):
    async def is_needed(self) -> bool:
        """DBOS takes a second to start and 40 MB, so it waits until there is work for it."""

    async def sweep(self, engine: "Engine") -> int:
        """Give DBOS what the store has and it lacks. Returns how much there was to look at."""

    async def perform(self, subject: str, /, *more: str) -> bool:
        """When DBOS says so, and perhaps more than once. False has it try again later."""


class Dispatcher(Feature):
    def __init__(self, server: Server) -> None:
        self.duties: dict[str, Duty] = {}
        self.engine: Engine | None = None
        self.executor = ""
        """This process's name in DBOS, for as long as the lease of that name is held."""
        self._server, self._url = server, load_settings(JobsSettings).jobs_url

    @asynccontextmanager
    async def lifespan(self) -> AsyncIterator[None]:
        if self._server.is_for_one_turn:  # a script must not take on a server's work
            yield
            return
        self._loop, self._context = asyncio.get_running_loop(), copy_context()
        self._launching = asyncio.Lock()
        async with AsyncExitStack() as self._stack:
            if self._url or any([await duty.is_needed() for duty in self.duties.values()]):
                await self.launch()
            sweeps = [self._repeat(partial(self._sweep, it)) for it in self.duties.values()]
            tasks = [asyncio.create_task(it) for it in (*sweeps, self._repeat(self._recover))]
            try:
                yield
            finally:
                async with self._launching:
                    for task in tasks:
                        task.cancel()
                await asyncio.wait(tasks)

    async def launch(self) -> "Engine":
        """Raises StartupError. A thread cannot be stopped, so a launch outlasts its caller."""
        if self.engine:
            return self.engine
        return await asyncio.shield(asyncio.create_task(self._launch(), context=self._context))

    async def is_alive(self, executor: str) -> bool:
        """DBOS has no heartbeat."""
        if executor == self.executor:
            return True
        return await self._server.store.abandoned_at(_lease(executor)) is None

    async def _launch(self) -> "Engine":
        async with self._launching, AsyncExitStack() as stack:
            if not self.engine:
                sessions, executor = self._server.sessions, secrets.token_hex(8)
                module = await asyncio.to_thread(import_module, ".dbos_engine", __package__)
                url = self._database_url(stack)
                await stack.enter_async_context(sessions.hold(_lease(executor)))
                # DBOS's own lock on its migrations does not hold behind a pooler.
                async with sessions.hold(_lease("launch")):
                    engine = await asyncio.to_thread(module.Engine, url, executor, self._perform)
                stack.push_async_callback(self._close, engine)
                self.engine, self.executor = engine, executor
                self._stack.push_async_exit(stack.pop_all())
            assert self.engine
            return self.engine

    async def _close(self, engine: "Engine") -> None:
        self.engine, self.executor = None, ""
        await asyncio.to_thread(engine.close)

    def _database_url(self, stack: AsyncExitStack) -> str:
        if self._url:
            return self._url.get_secret_value().strip()
        store, given = self._server.store, self._server.settings.store_url
        url = given.get_secret_value().strip() if given and store.durable else ""
        if url.lower().startswith("postgres"):
            return url
        if isinstance(file := getattr(store, "path", None), Path):
            return f"sqlite:///{file.with_stem(f'{file.stem}-jobs')}"
        folder = stack.enter_context(TemporaryDirectory(ignore_cleanup_errors=True))
        return f"sqlite:///{folder}/jobs.db"

    async def _perform(self, name: str, *arguments: str) -> bool:
        """On DBOS's loop. The duty runs on the server's, and sees nothing of DBOS's context."""

        async def perform() -> bool:
            if not (duty := self.duties.get(name)):  # a deploy may yet set AGENT_WEBHOOK_URL here
                return False
            try:
                return self._server.is_serving and await duty.perform(*arguments)
            except Exception as error:  # DBOS would log and store its text
                _log_failure(error)
                return False

        start = partial(asyncio.run_coroutine_threadsafe, perform(), self._loop)
        return await asyncio.wrap_future(self._context.copy().run(start))

    async def _repeat(self, chore: Callable[[], Awaitable[int | None]]) -> None:
        while True:
            swept = 0
            try:
                swept = await chore() or 0
            except Exception as error:
                _log_failure(error)
            least = self._server.settings.lease_seconds / 3
            await asyncio.sleep(max(least, min(swept / SWEPT_PER_SECOND, 300)))

    async def _sweep(self, duty: Duty) -> int:
        is_needed = self.engine or await duty.is_needed()
        return await duty.sweep(await self.launch()) if is_needed else 0

    async def _recover(self) -> None:
        if engine := self.engine:
            for executor in await asyncio.to_thread(engine.executors_at_work):
                if not await self.is_alive(executor):
                    await asyncio.to_thread(engine.recover, executor)
            await asyncio.to_thread(engine.prune)


def _lease(name: str) -> Key:
    return Key("", name, "executors")


def _log_failure(error: Exception) -> None:
    if isinstance(error, ApiError | StartupError):
        logger.warning("schedules and webhooks are held up: %s", error)
    else:
        logger.error("schedules and webhooks are held up", exc_info=error)
