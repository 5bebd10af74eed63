"""The one place that sees each tool call before it runs, whatever the framework replays."""

import json
import logging
from collections.abc import Iterable
from contextvars import ContextVar
from typing import Any

from app.server.errors import ToolError
from app.server.events import Answers, Decision, ToolCall
from app.server.providers.contract import UNFINISHED

logger = logging.getLogger(__name__)
DENIED = "The user denied this tool call."
TOOL_GONE = "Error: this tool no longer exists."
ALREADY_RAN = "Error: this approved call has already been started once, and is not run again."
_CALL: ContextVar[str] = ContextVar("tool_call", default="")


class ToolCalls:
    """`asked` are the calls as their approvers saw or wrote them. `spent` holds the results of
    the approved calls that have begun, and is saved for as long as the exchange is paused."""

    def __init__(
        self, answers: Answers, asked: Iterable[ToolCall], spent: dict[str, str] | None = None
    ) -> None:
        self.spent = {} if spent is None else spent
        self.started: set[str] = set()
        self._answers = answers
        self._waiting = {call.id: call for call in asked if call.id in answers}
        self._running: dict[str, str] = {}
        self._open: dict[str, None] = {}
        self._denied: dict[str, str] = {}

    def before(self, call: ToolCall) -> ToolCall | str:
        """The call to run, with the arguments to run it on, or else the result to give instead."""
        name, asked = f"{call.tool} {call.id}", self._waiting.get(call.id)
        if asked and asked.tool == call.tool:  # the id alone may be another call's too
            del self._waiting[call.id]
            if not (decision := self._answers.decisions.get(call.id)):
                return self._answers.results[call.id]
            if not decision.approved:
                return self._denied.setdefault(name, denial(decision))
            self.spent[name], self._running[call.id], call = ALREADY_RAN, name, asked
        elif name in self._denied or name in self.spent:
            return (self.spent | self._denied)[name]
        if not call.tool.endswith(UNFINISHED):
            self.started.add(call.id)
            self._open[call.id] = None
            _CALL.set(call.id)
        return call

    def current(self) -> str:
        """The id of the call that this code runs for. Some frameworks' hooks have a context of
        their own, and then the latest call that has not ended is the best guess."""
        return _CALL.get() if _CALL.get() in self._open else next(reversed([*self._open]), "")

    def after(self, call_id: str, result: str) -> None:
        """A call that `before` let run has ended."""
        self._open.pop(call_id, None)
        if name := self._running.pop(call_id, None):
            self.spent[name] = result


def denial(decision: Decision) -> str:
    return f"{DENIED} Their reason: {decision.reason}" if decision.reason else DENIED


def acknowledgement(decision: Decision) -> str:
    """The result shown for a question that no tool asked."""
    if decision.answer is not None:
        return result_text(decision.answer)
    return "Approved." if decision.approved else "Denied."


def tool_failure(error: BaseException, *meant_for_model: type[BaseException]) -> str:
    """The result that the model gets from a tool that raised. An exception may hold secrets."""
    if isinstance(error, (ToolError, *meant_for_model)):
        return f"Error: {error}"
    logger.warning("a tool failed", exc_info=error)
    return f"Error: the tool failed with {type(error).__name__}."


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
