"""Turns that an application starts for itself, such as for a title or for suggestions."""

from collections.abc import Iterable

from ..core.errors import ApiError
from ..core.steps import Step
from ..turns.values import Feature

NOT_RUN = "Error: this tool does not run for a title or for suggestions. Go on without it."
MAX_REFUSALS = 3


class NoTools(Feature):
    """Nobody asked for such a turn and nothing of it is saved, so what a tool did would be lost."""

    def __init__(self, in_client: Iterable[str] = ()) -> None:
        self._in_client, self._refusals = set(in_client), 0

    def answer(self, step: Step) -> str | None:
        if step.kind != "tool" or step.name in self._in_client:
            return None
        self._refusals += 1
        return NOT_RUN

    def before_step(self, step: Step) -> None:
        if step.kind == "model" and self._refusals >= MAX_REFUSALS:
            raise ApiError("turn_failed", "The agent kept calling tools, which do not run here.")
