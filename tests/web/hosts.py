"""`create_app` in this process, around an agent whose tools do what tools should not."""

import asyncio
import gc
import logging
import os
import signal
import sys
import threading
import warnings
from contextlib import asynccontextmanager

import httpx2
from opentelemetry import trace

from app.server import current_turn, project
from app.server.adapters.contract import Outcome
from app.server.core import process
from app.server.core.project import Project
from app.server.extras.chat_page.feature import ChatPageFeature
from app.server.protocols.a2a.routes import A2aFeature
from app.server.stores.memory.store import MemoryStore
from app.server.turns.watching import Coordination
from tests.turns.in_process import SteeredAdapter


class Unruly(SteeredAdapter):
    """A prompt is the name of one of its methods."""

    def __init__(self):
        super().__init__()
        self.freed = threading.Event()

    async def run(self, run):
        run.reply.say(await getattr(self, run.input.text)())
        return Outcome([])

    async def user(self):
        return await asyncio.get_running_loop().run_in_executor(None, lambda: current_turn().user)

    async def stick(self):
        for _ in range(50):
            asyncio.get_running_loop().run_in_executor(None, self.freed.wait, 60)
        return "stuck"

    async def exit_in_thread(self):
        await asyncio.to_thread(sys.exit)

    async def exit_in_task(self):
        async def tool():
            sys.exit()

        await asyncio.gather(tool())

    async def fail(self):
        raise ValueError("a prompt and a key")

    async def environment(self):
        assert process.is_borrowed() == ("IN_FILE" in os.environ)
        return os.environ.get("IN_FILE", "unset")


def answer(monkeypatch, guest=False):
    """Stand in for the project's answers."""
    answers = {
        "PROJECT": Project(guest=guest),
        "COORDINATION": Coordination(),
        "store": MemoryStore,
        "features": lambda server: [A2aFeature(server), ChatPageFeature(server)],
        "adapter": lambda build_agent, setup: build_agent(),
    }
    for name, value in answers.items():
        monkeypatch.setattr(project, name, value, raising=False)


def client(app, state=()):
    async def with_state(scope, receive, send):
        await app(scope | {"state": dict(state or ())}, receive, send)

    return httpx2.AsyncClient(
        transport=httpx2.ASGITransport(with_state), base_url="http://127.0.0.1"
    )


@asynccontextmanager
async def started(app):
    async with app.router.lifespan_context(app) as state:
        yield client(app, state)


def of_the_process():
    loop, root = asyncio.get_running_loop(), logging.getLogger()
    # OpenTelemetry's SDK hides a warning of its own.
    filters = [each for each in warnings.filters if "InstrumentationScope" not in str(each)]
    return {
        "environment": dict(os.environ),
        "logging": (list(root.handlers), root.level, logging.getLogger("app").level),
        "warnings": (warnings.showwarning, filters),
        "signals": [signal.getsignal(each) for each in (signal.SIGINT, signal.SIGTERM)],
        "loop": (loop.get_task_factory(), loop.get_exception_handler()),
        "gc": gc.get_threshold(),
        "tracing": trace.get_tracer_provider(),
    }
