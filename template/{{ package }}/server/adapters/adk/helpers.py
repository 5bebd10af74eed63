"""Sub-agents, workflows and generators that a tool call runs inside the turn's own session."""

import asyncio
from collections import defaultdict
from typing import Any

from google.adk.agents import Context
from google.adk.events import Event
from google.adk.workflow import FunctionNode
from google.adk.workflow._errors import NodeInterruptedError

from .stored import Stored, dump, load, results_in


class Helpers:
    """When one pauses, ADK cancels the other calls of that model reply, wherever they are, and
    repeats them on the resume. So a pause is held back until each has ended or paused too.

    Even then ADK forgets some results, such as one that came with a transfer. So `finished` has
    each, by its call's id, for as long as the exchange is paused.
    """

    def __init__(self, finished: dict[str, Stored]) -> None:
        self.finished = finished
        self._results: list[Event] = []
        self._names: set[str] = set()
        self._generators: set[str] = set()
        self._calls: dict[tuple[str | None, ...], list[asyncio.Event]] = defaultdict(list)

    def watch(self, context: Context) -> None:
        """Call it in the task of a tool call, before the tool runs."""
        settled, run_node = asyncio.Event(), context.run_node
        siblings = self._calls[context.invocation_id, context.branch, context.agent_name]
        siblings.append(settled)
        if task := asyncio.current_task():
            task.add_done_callback(self._note_result)
            task.add_done_callback(lambda _: settled.set())

        async def run_helper(node: Any, *args: Any, **options: Any) -> Any:
            self._names.add(getattr(node, "name", None) or node.__name__)
            if isinstance(node, FunctionNode) and context.function_call_id:
                self._generators.add(context.function_call_id)
            try:
                return await run_node(node, *args, **options)
            except NodeInterruptedError:
                settled.set()
                for sibling in siblings:
                    await sibling.wait()
                raise

        # The context is this call's alone.
        context.run_node = run_helper  # type: ignore[method-assign]

    def earlier_result(self, tool: str, context: Context) -> dict[str, Any] | None:
        """If ADK is repeating a call that has run. What it asked of the run is asked again."""
        stored = self.finished.get(context.function_call_id or "")
        if not stored or results_in(stored)[0]["name"] != tool:
            return None
        event = load(stored)
        for name in ("transfer_to_agent", "escalate", "skip_summarization"):
            setattr(context.actions, name, getattr(event.actions, name))
        return event.get_function_responses()[0].response or {}

    def forgotten(self, events: list[Event]) -> dict[str, Stored]:
        """The results that no event of the session has."""
        ended = {_call_of(event): event for event in self._results}
        kept = {
            result.id
            for event in events
            if event.invocation_id == events[-1].invocation_id
            for result in event.get_function_responses()
            if result.id not in event.actions.requested_tool_confirmations
        }
        earlier = {name: each for name, each in self.finished.items() if name not in kept}
        return earlier | {name: dump(event) for name, event in ended.items() if name not in kept}

    def generator_of(self, event: Event) -> str | None:
        """The id of the call whose generator yielded it. Its branch ends in that."""
        call_id = (event.branch or "").rpartition("@")[2]
        return call_id if call_id in self._generators else None

    def runs(self, node_path: str) -> bool:
        """Whether that node is a helper, or inside one."""
        return any(step.partition("@")[0] in self._names for step in node_path.split("/"))

    def _note_result(self, task: asyncio.Task[Any]) -> None:
        event = None if task.cancelled() or task.exception() else task.result()
        if isinstance(event, Event) and not (
            event.actions.requested_tool_confirmations or event.actions.requested_auth_configs
        ):
            self._results.append(event)


def _call_of(result: Event) -> str:
    return result.get_function_responses()[0].id or ""
