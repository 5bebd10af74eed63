"""What one turn keeps beside agents that all sessions share."""

from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

from agents import RunItem

from ...providers.calls import ModelCall
from ..contract import Run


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
    stand_ins: dict[int, Any] = field(default_factory=dict)
    """By the `id` of the session that each replaces."""
    late: list[RunItem] = field(default_factory=list)
    """Results that are shown when the run moves on."""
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


SCOPE: ContextVar[Scope | None] = ContextVar("scope", default=None)
