"""Lifts the framework's default limits during a turn, where the server's own limit applies.

The framework does not record who set a limit, so one that equals the default counts as the default.
"""

import inspect
import sys
from typing import Any

from agent_framework import (
    DEFAULT_MAX_ITERATIONS,
    AgentLoopMiddleware,
    Workflow,
    normalize_function_invocation_configuration,
)

from ..contract import Run
from . import private
from .scope import SCOPE

ROUNDS = "max_iterations"
DEFAULT_ROUNDS = normalize_function_invocation_configuration(None).get(ROUNDS)
DEFAULT_LOOPS = inspect.signature(AgentLoopMiddleware.__init__).parameters[ROUNDS].default
STEPS_PER_MODEL_CALL = 10
"""Generous, and yet a cycle of steps that calls no model comes to an end."""


class _Configuration(dict[str, Any]):
    """Outside a turn nothing else would stop the client, so there the default stands."""

    def get(self, name: str, default: Any = None) -> Any:
        value = super().get(name, default)
        return sys.maxsize if (name, value) == (ROUNDS, DEFAULT_ROUNDS) and SCOPE.get() else value


def lift_rounds(client: Any) -> None:
    if not isinstance(given := client.function_invocation_configuration, _Configuration):
        client.function_invocation_configuration = _Configuration(given)


def lift_loops() -> None:
    def get(loop: Any) -> Any:
        limit = vars(loop)[ROUNDS]
        return None if limit == DEFAULT_LOOPS and SCOPE.get() else limit

    def put(loop: Any, limit: Any) -> None:
        vars(loop)[ROUNDS] = limit

    setattr(AgentLoopMiddleware, ROUNDS, property(get, put))


def lift_steps(workflow: Workflow, run: Run, taken: int = 0) -> None:
    """The framework goes on counting after a pause, which would end a long handoff."""
    if workflow.max_iterations == DEFAULT_MAX_ITERATIONS:
        private.allow_steps(workflow, taken + STEPS_PER_MODEL_CALL * run.model_calls.limit)
