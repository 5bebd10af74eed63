"""Interrupts, as calls that wait for an answer."""

import re
from collections.abc import Iterable
from typing import Any

from pydantic_core import to_jsonable_python
from strands.interrupt import Interrupt

from ...core.events import ToolCall
from ..contract import QUESTION, Outcome, Run
from ..tool_calls import acknowledgement
from .tool_calls import Calls

IN_CLIENT, APPROVAL = "client_result", "server_approval"
# An interrupt has no field for its call. Inside a helper, its id also has a prefix.
CALL_ID = re.compile(r"v1:(?:before_tool_call|tool_call|middleware_execute_tool):(.*):[^:]+$", re.S)


def outcome(state: dict[str, Any], interrupts: Iterable[Interrupt], calls: Calls) -> Outcome:
    """A call waits for one answer at a time. Strands raises its other interrupts again."""
    pauses: dict[str, str] = {}
    later: dict[str, str] = {}
    waiting: dict[str, ToolCall] = {}
    questions: dict[str, Any] = {}
    for item in interrupts:
        found, reason = CALL_ID.search(item.id), to_jsonable_python(item.reason, fallback=str)
        if not (call := calls.seen.get(found[1]) if found else None):
            call = ToolCall(item.id, QUESTION, {"name": item.name, "reason": reason})
        if call.id in waiting:
            later[item.id] = call.id
            continue
        pauses[item.id], waiting[call.id] = call.id, call
        if item.name not in {IN_CLIENT, APPROVAL, *calls.gates.get(call.id, ())}:
            questions[call.id] = item.name if reason is None else reason
    state = state | {"pauses": pauses}
    if waiting:
        state |= {"later": later, "questions": list(questions), "running": sorted(calls.running)}
    return Outcome(state, list(waiting.values()), questions)


def resume(run: Run, calls: Calls) -> list[Any]:
    """The input that answers the interrupts."""
    decisions, pauses = run.answers.decisions, run.state["pauses"]
    given = {call: said.value for call, said in decisions.items()} | dict(run.answers.results)
    responses = {name: given[call] for name, call in pauses.items()}
    for name, call in run.state.get("later", {}).items():
        if call not in decisions or not decisions[call].approved:  # it will not run
            responses.setdefault(name, given[call])
    calls.resuming.update(run.state.get("running", ()))
    return [{"interruptResponse": {"interruptId": n, "response": r}} for n, r in responses.items()]


def acknowledge(run: Run) -> None:
    """Questions that are shown as calls, though no tool will give their result."""
    for call, decision in run.answers.decisions.items():
        if call in run.state["pauses"]:
            run.reply.result(call, acknowledgement(decision))
