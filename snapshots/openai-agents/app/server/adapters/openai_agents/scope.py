"""What one turn keeps beside agents that all sessions share."""

import asyncio
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

from agents import RunItem

from ...core.events import ToolCall
from ...providers.calls import ModelCall
from ..contract import Run

NOT_AS_APPROVED = "Error: these are not the arguments that were approved, so the tool did not run."


@dataclass(frozen=True)
class Question:
    """What a runner is about to ask an agent's model."""

    agent: str
    is_helper: bool
    instructions: str | None
    items: list[Any]


@dataclass
class Scope:
    run: Run
    speaks: Callable[[Any], bool] = lambda agent: True
    """One served agent's speaker may be another's helper."""
    stand_ins: dict[int, Any] = field(default_factory=dict)
    """By the `id` of the session that each replaces."""
    late: list[RunItem] = field(default_factory=list)
    """Results that are shown when the run moves on."""
    model_items: dict[str, Any] = field(default_factory=dict)
    """The calls that models have made, by id. A patch's editor is told only the id."""
    questions: dict[object, Question] = field(default_factory=dict)
    """Each runner's latest."""
    requests: WeakKeyDictionary[ModelCall, dict[str, Any]] = field(
        default_factory=WeakKeyDictionary
    )
    """The arguments of each model call that is under way."""

    def asker(self, instructions: Any, items: Any) -> tuple[str, bool]:
        """The agent's name, and whether it is a helper. A guard may be shown the same items."""
        for each in [*self.questions.values()]:
            if each.items is items and each.instructions == instructions:
                return each.agent, each.is_helper
        return "model", True

    def objection(self, call: ToolCall) -> str | None:
        """Ask in the task that is about to run the call. The result to give instead, if any."""
        calls = self.run.tool_calls

        def end_if_raised(task: asyncio.Task[Any]) -> None:  # no hook hears of that
            if not task.cancelled() and (error := task.exception()):
                kind = type(error.__cause__ or error).__name__
                calls.after(call.id, f"Error: the call was started, and ended with {kind}.")

        if isinstance(verdict := calls.before(call), str):
            return verdict
        if _set_in(verdict) != _set_in(call):  # an approver's edit is in the call: see pauses.py
            calls.after(call.id, NOT_AS_APPROVED)
            return NOT_AS_APPROVED
        if task := asyncio.current_task():
            task.add_done_callback(end_if_raised)
        return None


def _set_in(call: ToolCall) -> dict[str, Any]:
    return {name: value for name, value in call.arguments.items() if value is not None}


SCOPE: ContextVar[Scope | None] = ContextVar("scope", default=None)
