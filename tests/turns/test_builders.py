"""A builder's context manager is left however its turn ends."""

import asyncio
from contextlib import asynccontextmanager, suppress
from functools import cache, partial

import pytest

from app.server.adapters.builders import Builder
from app.server.core.errors import ApiError, StartupError
from app.server.core.settings import Settings
from app.server.stores.memory.store import MemoryStore
from app.server.turns import agent
from app.server.web.server import Server
from tests.turns.in_process import SteeredAdapter, settle, start


class BuildingAdapter(SteeredAdapter):
    """Its agents are strings."""

    def __init__(self, given, setup):
        super().__init__()
        self._builder = Builder(given, setup, str, "a string")
        self._builder.trial()

    async def run(self, run):
        async with self._builder.finish(self._builder.begin()):
            return await super().run(run)


def server_of(given):
    return Server(Settings(), MemoryStore, partial(BuildingAdapter, given))


async def test_it_is_told_of_a_failure_and_cannot_swallow_it():
    seen = []

    @asynccontextmanager
    async def build():
        try:
            yield "agent"
        except OSError as error:
            seen.append(error)

    async with (server := server_of(build)).available():
        ending = server.agent.adapter.endings["hi"] = asyncio.Future()
        ending.set_exception(failure := OSError())
        with pytest.raises(ApiError, match="raised OSError"):
            await start(server, "s", "hi").result()
    assert seen == [failure]


async def test_a_stopped_turn_finishes_closing_before_the_server_stops():
    closed, may_close = [], asyncio.Event()

    @asynccontextmanager
    async def build():
        try:
            yield "agent"
        finally:
            await may_close.wait()
            await asyncio.sleep(0.05)
            closed.append(True)

    may_close.set()
    async with (server := server_of(build)).available():
        may_close.clear()
        server.agent.adapter.endings["hi"] = asyncio.Future()
        turn = start(server, "s", "hi")
        await settle()
        turn.stop(ApiError("cancelled", "Stopped."))
        with suppress(ApiError):
            await turn.result()
        await settle()
        [leaving] = server.agent._tasks
        agent._cancel(leaving, attempts=1)  # as happens each second
        may_close.set()
    assert len(closed) == 2  # the trial's, and the turn's


@pytest.mark.parametrize("given", ["agent", cache(lambda: "agent"), partial(str.lower, "A"), str])
async def test_any_callable_that_needs_no_arguments_builds(given):
    async with (server := server_of(given)).available():
        assert (await start(server, "s", "hi").result()).text == "s"


def generator():
    yield "agent"


@asynccontextmanager
async def configured(config):
    yield "agent"


@pytest.mark.parametrize(
    ("given", "words"),
    [
        (generator, "add contextlib's contextmanager"),
        (configured, r"configured\(\) is called with no arguments.*'config'"),
        (cache(lambda config: "agent"), "'config'"),
        (configured({}), "without calling it"),
    ],
)
async def test_a_mistake_is_named_at_start_up(given, words):
    with pytest.raises(StartupError, match=words):
        async with server_of(given).available():
            pass
