"""Sub-agents, workflows and generators that a tool call runs inside the turn's own session."""

import asyncio
from collections import defaultdict
from typing import Any

from google.adk.agents import Context
from google.adk.events import Event
from google.adk.workflow import FunctionNode

from app.server.adapters.adk import private


class Helpers:
    """When one pauses, ADK cancels the other calls of that model reply, wherever they are, and
    repeats them on the resume. So a pause is held back until each has ended or paused too."""

    def __init__(self) -> None:
        self._names: set[str] = set()
        self._generators: set[str] = set()
        self._calls: dict[tuple[str | None, ...], list[asyncio.Event]] = defaultdict(list)

    def watch(self, context: Context) -> None:
        """Call it in the task of a tool call, before the tool runs."""
        settled, run_node = asyncio.Event(), context.run_node
        siblings = self._calls[context.invocation_id, context.branch, context.agent_name]
        siblings.append(settled)
        if task := asyncio.current_task():
            task.add_done_callback(lambda _: settled.set())

        async def run_helper(node: Any, *args: Any, **options: Any) -> Any:
            self._names.add(getattr(node, "name", None) or node.__name__)
            if isinstance(node, FunctionNode) and context.function_call_id:
                self._generators.add(context.function_call_id)
            try:
                return await run_node(node, *args, **options)
            except private.errors.NodeInterruptedError:
                settled.set()
                for sibling in siblings:
                    await sibling.wait()
                raise

        # The context is this call's alone.
        context.run_node = run_helper  # type: ignore[method-assign]

    def generator_of(self, event: Event) -> str | None:
        """The id of the call whose generator yielded it. Its branch ends in that."""
        call_id = (event.branch or "").rpartition("@")[2]
        return call_id if call_id in self._generators else None

    def wrote(self, event: Event) -> bool:
        steps = event.node_info.path.split("/")
        return any(step.partition("@")[0] in self._names for step in steps)
