"""Translates a graph's interrupts to calls that wait for an answer, and the answers back."""

from collections.abc import Iterable
from typing import Any

from langchain_core.messages import AIMessage, ToolMessage
from langgraph.types import Command, Interrupt
from pydantic_core import to_jsonable_python

from app.server.adapters.contract import (
    QUESTION,
    Run,
)
from app.server.adapters.langgraph.checkpoints import TurnSaver
from app.server.adapters.langgraph.history import histories
from app.server.adapters.langgraph.hooks import Scope
from app.server.adapters.tool_calls import (
    acknowledgement,
    as_call,
    denial,
    unanswered,
)
from app.server.errors import ApiError
from app.server.events import Decision, ToolCall

SHARED_TASK = (
    "The turn was not saved: a tool paused while its ToolNode was running other calls, which "
    "would run again on resuming. Send each call to the node by itself, as `create_agent` does."
)


def describe(
    interrupts: Iterable[Interrupt], scope: Scope, saver: TurnSaver
) -> tuple[dict[str, Any], list[ToolCall]]:
    """What `resume` will need to know of each interrupt, and every call that waits."""
    pauses: dict[str, Any] = {}
    waiting: list[ToolCall] = []
    for item in interrupts:
        value = item.value if isinstance(item.value, dict) else {}
        if "action_requests" in value:
            kind, proposed = "batch", _proposed_calls(saver)
            calls = [_take(proposed, action, waiting) for action in value["action_requests"]]
            # No call of the batch has begun, but the client can answer for its own tools too.
            in_client = scope.run.client_tools
            waiting += [c for c in proposed if c.tool in in_client and c not in waiting]
        elif item.id in scope.interrupted:
            call, task = scope.interrupted[item.id]
            if scope.tool_tasks[task] > 1:
                raise ApiError("turn_failed", SHARED_TASK)
            kind, calls = "decision" if value.get("type") == "tool_approval" else "tool", [call]
        else:
            arguments = {"value": to_jsonable_python(item.value, fallback=str)}
            kind, calls = "node", [ToolCall(item.id, QUESTION, arguments)]
        pauses[item.id] = {"kind": kind, "calls": [call.id for call in calls]}
        waiting += calls
    return pauses, waiting


def resume(run: Run, pauses: dict[str, Any]) -> Command[Any]:
    values: dict[str, Any] = {}
    for name, pause in pauses.items():
        answers = [
            Decision(True, answer=run.answers.results[call])
            if call in run.answers.results
            else run.answers.decisions[call]
            for call in pause["calls"]
        ]
        decisions = [
            {"type": "approve"}
            if answer.approved
            else {"type": "reject", "message": denial(answer)}
            for answer in answers
        ]
        forms = {"batch": {"decisions": decisions}, "decision": decisions[0]}
        values[name] = forms.get(pause["kind"], answers[0].value)
    return Command(resume=values)


def acknowledge(run: Run, pauses: dict[str, Any]) -> None:
    """A node's own interrupt is shown as a call, for which no tool will give a result."""
    for name, pause in pauses.items():
        if pause["kind"] == "node":
            run.reply.result(name, acknowledgement(run.answers.decisions[name]))


def _proposed_calls(saver: TurnSaver) -> list[ToolCall]:
    """The calls that have no result yet, in any history."""
    return [call for values, key in histories(saver) for call in unanswered(_calls(values[key]))]


def _calls(messages: list[Any]) -> Iterable[ToolCall | str]:
    for message in messages:
        if isinstance(message, AIMessage):
            yield from (as_call(c["id"], c["name"], c["args"]) for c in message.tool_calls)
        elif isinstance(message, ToolMessage):
            yield message.tool_call_id


def _take(proposed: list[ToolCall], action: dict[str, Any], taken: list[ToolCall]) -> ToolCall:
    """A batch names no call ids, so each action is matched by its tool and arguments."""
    wanted = action["name"], action["args"]
    call = next(c for c in proposed if (c.tool, c.arguments) == wanted and c not in taken)
    proposed[:] = [other for other in proposed if other != call]
    return call
