"""Runs the adapter in a task of its own, so that a framework that hangs can be left behind."""

import asyncio
from collections.abc import Awaitable, Callable
from contextvars import copy_context
from typing import Any

from app.server.adapters.contract import RUN, Adapter, ExternalTool, Outcome, Run, Setup
from app.server.adapters.failures import turn_failure
from app.server.context import CURRENT, TurnContext
from app.server.providers.calls import CALLS
from app.server.sessions.views import HeldSession
from app.server.settings import Settings
from app.server.turns.holding import Holding
from app.server.turns.turn import Turn


class AgentRunner:
    adapter: Adapter
    """Set at start-up."""

    def __init__(self, settings: Settings) -> None:
        self.setup = Setup()
        self.holding = Holding(settings)
        self.preparers: list[Callable[[Turn, HeldSession], Awaitable[None]]] = []
        """Called once a turn has its window."""
        self.tools: list[ExternalTool] = []
        """Offered to the agent on every turn."""
        self._tasks: set[asyncio.Task[Outcome | BaseException]] = set()

    def parameters(self, tool: str) -> dict[str, Any] | None:
        added = (each.parameters for each in self.tools if each.name == tool)
        return next(added, None) or self.adapter.parameters(tool)

    async def run(self, run: Run, context: TurnContext) -> Outcome:
        variables = copy_context()
        variables.run(CURRENT.set, context)
        variables.run(RUN.set, run)
        variables.run(CALLS.set, run.model_calls)
        task = asyncio.create_task(self._attempt(run), context=variables)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        try:
            outcome = await asyncio.shield(task)
        finally:
            _cancel(task, attempts=5)
        if isinstance(outcome, BaseException):
            raise turn_failure(outcome, run.model_calls.failure)
        return outcome

    async def _attempt(self, run: Run) -> Outcome | BaseException:
        try:
            return await self.adapter.run(run)
        except BaseException as error:
            return error


def _cancel(task: asyncio.Task[Outcome | BaseException], attempts: int) -> None:
    """Some frameworks swallow the first cancellation, or hang while cleaning up after it."""
    if attempts and task.cancel():
        asyncio.get_running_loop().call_later(1, _cancel, task, attempts - 1)
