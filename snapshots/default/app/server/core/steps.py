"""A turn is a list of steps. Each model call and each tool call is one, with an identity."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from threading import Lock
from typing import Any, Literal

from .events import Usage


@dataclass(frozen=True)
class Response:
    """A model's reply, as its client got it."""

    content_type: str
    body: bytes


@dataclass(eq=False)
class Step:
    id: str
    """Its parent, kind, name and count. Another run of the turn gives the same, however its
    parallel steps interleave."""
    kind: Literal["model", "tool"]
    name: str
    """The tool's, or that of the agent which asks the model."""
    is_helper: bool = False
    """A model call that is not the conversation's, such as a tool's or a guard's."""
    started_at: float = field(default_factory=time.time)
    request: Any = None
    """A tool's arguments, or the JSON that the model was last sent."""
    reply: Response | str | None = None
    """None if it failed or paused, or went by in a format that is not read."""
    usage: Usage = field(default_factory=Usage)
    seconds: float | None = None
    parent: str = ""
    """The id of the tool step that it ran inside."""
    replayed: bool = False
    """An earlier run of the turn did the work, and paid for it."""
    call_id: str = ""
    outcome: dict[str, Any] | None = None
    """In a recorded turn, as JSON: a tool's own result, and all that it wrote."""
    url: str = ""
    wire: str = ""
    """The module in providers/wires/ that reads its request and reply."""
    model: str = ""
    left_out: int = 0
    """How many of the session's earlier turns the model did not get."""
    cuts: Sequence[str] = ()
    """In words, what it did without because its provider refused more."""
    refusals: list[tuple[int, str]] = field(default_factory=list)
    """The status and text of each attempt that failed. A text may quote a key."""


class StepHooks:
    """Called on the step's own thread, which it waits for."""

    def before_step(self, step: Step) -> None:
        """It has no `request` yet."""

    def answer(self, step: Step) -> Response | str | None:
        """A reply to its `request`, in place of asking the model or running the tool."""
        return None

    def after_step(self, step: Step) -> None: ...


class Steps:
    """One turn's. Any thread may use it."""

    def __init__(self, hooks: Sequence[StepHooks] = ()) -> None:
        self._hooks = list(hooks)
        self._counts: Counter[str] = Counter()
        self._lock = Lock()
        self.keeps_replies = any(type(h).after_step is not StepHooks.after_step for h in hooks)

    def watch(self, hooks: StepHooks) -> None:
        self._hooks.append(hooks)

    def begin(
        self,
        kind: Literal["model", "tool"],
        name: str,
        place: str,
        is_helper: bool = False,
        parent: Step | None = None,
    ) -> Step:
        """`place` is the tool call's own id, or that of the one in which a model is asked."""
        key = f"{place}/{kind}/{name}"
        with self._lock:
            self._counts[key] += 1
            step = Step(f"{key}/{self._counts[key]}", kind, name, is_helper)
        step.parent, step.call_id = parent.id if parent else "", place if kind == "tool" else ""
        for hooks in self._hooks:
            hooks.before_step(step)
        return step

    def answer(self, step: Step, request: Any) -> Response | str | None:
        step.request = request
        return next((given for h in self._hooks if (given := h.answer(step)) is not None), None)

    def end(self, step: Step) -> None:
        if step.seconds is None:
            step.seconds = time.time() - step.started_at
            for hooks in self._hooks:
                hooks.after_step(step)
