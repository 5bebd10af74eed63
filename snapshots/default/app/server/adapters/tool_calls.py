"""The one place that sees each tool call before it runs, whatever the framework replays."""

import json
from collections.abc import Iterable
from contextvars import ContextVar
from typing import Any

from ..core.events import Answers, Decision, ReviewedCall, ToolCall
from ..core.steps import Step, Steps
from ..window.messages import UNFINISHED
from .approvers import NO_APPROVERS, UNAPPROVED, Approvers

DENIED = "The user denied this tool call."
TOOL_GONE = "Error: this tool no longer exists."
ALREADY_RAN = "Error: this approved call has already been started once, and is not run again."
NOT_STARTED = "Error: the turn ended before this call was started."
_CALL: ContextVar[str] = ContextVar("tool_call", default="")


class ToolCalls:
    """`asked` are the calls as their approvers saw or wrote them. `spent` holds the results of
    the approved calls that have begun, and is saved for as long as the exchange is paused."""

    def __init__(
        self,
        answers: Answers,
        asked: Iterable[ToolCall],
        spent: dict[str, str] | None = None,
        steps: Steps | None = None,
        approvers: Approvers = NO_APPROVERS,
    ) -> None:
        self.approvers, asked = approvers, list(asked)
        self._granted = {c.id: c for c in asked if isinstance(c, ReviewedCall) and c.approved}
        """Each is good for one start. It may be of an earlier pause, if the call paused again."""
        self._approved_by: dict[str, str | None] = {}
        self._steps = steps or Steps()
        self.spent = {} if spent is None else spent
        self.started: set[str] = set()
        self.ended: dict[str, str] = {}
        self.is_closed = False
        """The turn has failed, and says which calls it started. So no other may start."""
        self._answers = answers
        self._waiting = {call.id: call for call in asked if call.id in answers}
        self._running: dict[str, str] = {}
        self._open: dict[str, Step] = {}
        self._denied: dict[str, str] = {}

    @property
    def is_running_approved(self) -> bool:
        return bool(self._running)

    def must_ask(self, call: ToolCall) -> bool:
        """Whether `before` would refuse it, for want of an approval that needs a role."""
        name, asked = f"{call.tool} {call.id}", self._waiting.get(call.id)
        if (asked and asked.tool == call.tool) or name in self._denied or name in self.spent:
            return False
        return not self._is_granted(call) and self.approvers.objection(call) == UNAPPROVED

    def _is_granted(self, call: ToolCall) -> bool:
        granted = self._granted.get(call.id)
        return bool(granted and (granted.tool, granted.arguments) == (call.tool, call.arguments))

    def approver(self, requester: str) -> str | None:
        """Of the call that this code runs for. Among several that may be it, none is guessed."""
        running = [*self._open]
        call_id = self.around() or (running[0] if len(running) == 1 else "")
        return self._approved_by.get(call_id) or (requester if call_id in self._running else None)

    def before(self, call: ToolCall) -> ToolCall | str:
        """The call to run, with the arguments to run it on, or else the result to give instead."""
        name, asked = f"{call.tool} {call.id}", self._waiting.get(call.id)
        if asked and asked.tool == call.tool:  # the id alone may be another call's too
            del self._waiting[call.id]
            if not (decision := self._answers.decisions.get(call.id)):
                return self._answers.results[call.id]
            if not decision.approved:
                return self._denied.setdefault(name, denial(decision))
            if self.is_closed:
                return NOT_STARTED
            self.spent[name], self._running[call.id], call = ALREADY_RAN, name, asked
        elif name in self._denied or name in self.spent:
            return (self.spent | self._denied)[name]
        elif self.is_closed:
            return NOT_STARTED
        if self._is_granted(call):
            self._approved_by[call.id] = self._granted.pop(call.id).decided_by
        elif objection := self.approvers.objection(call):
            if self._running.get(call.id) == name:
                self.after(call.id, objection)
            return objection
        if not call.tool.endswith(UNFINISHED):
            outer = None if self.around() == call.id else self.step(self.around())
            step = self._open[call.id] = self._steps.begin("tool", call.tool, call.id, False, outer)
            if isinstance(given := self._steps.answer(step, call.arguments), str):
                self.after(call.id, given)
                return given
            self.started.add(call.id)
            _CALL.set(call.id)
        return call

    def around(self) -> str:
        """The id of the call that this code is known to run for, if any."""
        return _CALL.get() if _CALL.get() in self._open else ""

    def step(self, call_id: str) -> Step | None:
        """That of a call which is running."""
        return self._open.get(call_id)

    def end_steps(self) -> None:
        """Of the calls that have paused, or that the turn's failure has cut off."""
        for step in [*self._open.values()]:
            self._steps.end(step)

    def current(self) -> str:
        """The id of the call that this code runs for. Some frameworks' hooks have a context of
        their own, and then the latest call that has not ended is the best guess."""
        return self.around() or next(reversed([*self._open]), "")

    def after(self, call_id: str, result: str) -> None:
        """A call that `before` let run has ended."""
        if step := self._open.pop(call_id, None):
            step.reply = result
            self._steps.end(step)
        self._approved_by.pop(call_id, None)
        if name := self._running.pop(call_id, None):
            self.spent[name] = self.ended[call_id] = result


def denial(decision: Decision) -> str:
    text = DENIED
    if decision.role:
        text += f" That is another user than the one who asked, with the role {decision.role}."
    return f"{text} Their reason: {decision.reason}" if decision.reason else text


def acknowledgement(decision: Decision) -> str:
    """The result shown for a question that no tool asked."""
    if decision.answer is not None:
        return result_text(decision.answer)
    return "Approved." if decision.approved else "Denied."


def recap(settled: Iterable[tuple[ToolCall, str]]) -> str:
    """For a history that has no place for these calls, as when a helper or a workflow made them."""
    lines = [f"{call.tool}({result_text(call.arguments)}) gave: {text}" for call, text in settled]
    return "\n".join(["(The work on this was interrupted. Its last tool calls were:)", *lines])


def unanswered(history: Iterable[ToolCall | str]) -> list[ToolCall]:
    """The calls that have no result, given a history's calls and the ids of its results."""
    calls: dict[str, ToolCall] = {}
    for item in history:
        if isinstance(item, ToolCall):
            calls[item.id] = item
        else:
            calls.pop(item, None)
    return list(calls.values())


def as_call(call_id: str | None, tool: str | None, arguments: Any) -> ToolCall:
    """Its arguments are an object, even where the model wrote broken JSON."""
    if isinstance(arguments, str | None):
        try:
            arguments = json.loads(arguments or "{}")
        except ValueError:
            arguments = {"raw": arguments}
    given = arguments if isinstance(arguments, dict) else {"raw": arguments}
    return ToolCall(call_id or "", tool or "", given)


def result_text(result: Any) -> str:
    return (
        result if isinstance(result, str) else json.dumps(result, ensure_ascii=False, default=str)
    )
