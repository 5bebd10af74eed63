"""The owner's agent, behind its adapter."""

import asyncio
import logging
from collections.abc import Callable, Collection, Sequence
from contextlib import AsyncExitStack
from contextvars import copy_context
from typing import Any

from ..adapters import builders
from ..adapters.approvers import NO_APPROVERS
from ..adapters.contract import RUN, Adapter, ExternalTool, Outcome, Run, Setup
from ..adapters.failures import turn_failure
from ..adapters.reply import Reply
from ..core.context import CURRENT, TurnContext
from ..core.project import Project
from ..core.settings import Settings

logger = logging.getLogger(__name__)
ONLY_AGENT = "agent"
"""The name of one that was given none."""
LEAVING_SECONDS = 5
MakeAdapter = Callable[[Setup], Adapter]


class Agent:
    adapter: Adapter
    """Set at start-up."""

    def __init__(
        self, name: str, make_adapter: MakeAdapter, settings: Settings, project: Project
    ) -> None:
        self.name, self.settings, self.project = name, settings, project
        self.repeatable: Collection[str] = ()
        self.approvers = NO_APPROVERS
        self._make_adapter = make_adapter
        self._opens = False
        """Whether its builder is awaited or entered."""
        self._tasks: set[asyncio.Task[Outcome | BaseException]] = set()
        self._named_filters: set[str] = set()

    async def open(self, setup: Setup, until_shutdown: AsyncExitStack) -> None:
        """A script starts the server for each turn. What a builder opened lasts for one start."""
        self.repeatable = setup.repeatable
        self.approvers = setup.approvers
        if self._opens or not hasattr(self, "adapter"):
            self.adapter, self._opens = await builders.start(
                self._make_adapter, setup, until_shutdown
            )
            self.name_filters(self.adapter.filters)
        if self._opens:
            until_shutdown.push_async_callback(self._let_turns_leave)

    async def _let_turns_leave(self) -> None:
        """A stopped turn may still be closing what its builder opened."""
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=LEAVING_SECONDS)

    def hold(self, reply: Reply, filters: Sequence[str]) -> None:
        """Decide whether the reply goes out as it is written, or once the filters have run."""
        self.name_filters(filters)
        reply.held |= self.settings.stream_text == "checked"
        if filters and self.settings.stream_text != "live":
            reply.hold_for_filters()

    def name_filters(self, filters: Sequence[str]) -> None:
        """The log gets each once."""
        new = [name for name in dict.fromkeys(filters) if name not in self._named_filters]
        if new and self.settings.stream_text == "auto":
            self._named_filters.update(new)
            logger.info(
                "replies are held until their turn ends, since these may change or refuse them: "
                "%s. If they never do, AGENT_STREAM_TEXT=live streams the replies.",
                "; ".join(new),
            )

    def parameters(self, added: Sequence[ExternalTool], tool: str) -> dict[str, Any] | None:
        schemas = (each.parameters for each in added if each.name == tool)
        return next(schemas, None) or self.adapter.parameters(tool)

    async def run(self, run: Run, context: TurnContext) -> Outcome:
        """In a task of its own, so that a framework that hangs can be left behind."""
        variables = copy_context()
        variables.run(CURRENT.set, context)
        variables.run(RUN.set, run)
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
    if attempts and (task in builders.LEAVING or task.cancel()):
        asyncio.get_running_loop().call_later(1, _cancel, task, attempts - 1)
