"""Translates a graph's interrupts to calls that wait for an answer, and the answers back."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Any
from uuid import uuid4

from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langgraph.types import Command, Interrupt
from pydantic_core import to_jsonable_python

from ...core.errors import ApiError, TurnCancelledError
from ...core.events import Decision, ToolCall
from ..contract import QUESTION, Run
from ..tool_calls import acknowledgement, as_call, denial, result_text
from .history import histories, messages_of, open_calls, set_arguments
from .scope import Scope
from .state import TurnSaver
from .tool_calls import GATE, ROLE_GATE

SHARED_TASK = (
    "The turn was not saved: a tool paused while its ToolNode was running other calls, which "
    "would run again on resuming. Send each call to the node by itself, as `create_agent` does."
)
DECISIONS = ["approve", "edit", "reject", "respond"]
BREAKPOINT = "breakpoint"


@dataclass
class Pauses:
    saved: dict[str, Any] = field(default_factory=dict)
    """By interrupt id: what `resume` will need to know of it."""
    waiting: list[ToolCall] = field(default_factory=list)
    questions: dict[str, Any] = field(default_factory=dict)

    def add(self, name: str, kind: str, calls: list[ToolCall], **details: Any) -> None:
        self.saved[name] = {"kind": kind, "calls": [call.id for call in calls], **details}
        self.waiting += calls

    def ask(self, name: str, kind: str, question: Any) -> None:
        """A question that no tool asked."""
        self.questions[call_id := name if kind == "node" else uuid4().hex] = question
        self.add(name, kind, [ToolCall(call_id, QUESTION, {"value": question})])

    def review(self, name: str, kind: str, calls: list[ToolCall], allowed: list[Any]) -> None:
        self.add(name, kind, calls, allowed=allowed)
        for call, decisions in zip(calls, allowed, strict=True):
            if not {"approve", "edit"} & set(decisions):  # a person answers in the tool's place
                self.questions[call.id] = call.arguments


def describe(interrupts: Iterable[Interrupt], scope: Scope, saver: TurnSaver) -> Pauses:
    pauses = Pauses()
    for item in interrupts:
        value = item.value if isinstance(item.value, dict) else {}
        question = to_jsonable_python(item.value, fallback=str)
        proposed = [call for call in proposed_calls(saver) if call not in pauses.waiting]
        if calls := _matching(value.get("action_requests", ()), proposed):
            configs = value.get("review_configs", ())
            allowed = {each["action_name"]: each["allowed_decisions"] for each in configs}
            pauses.review(item.id, "batch", calls, [allowed.get(c.tool, DECISIONS) for c in calls])
            # No call of the batch has begun, but the client can answer for its own tools too.
            in_client = scope.run.client_tools
            pauses.waiting += [c for c in proposed if c.tool in in_client and c not in calls]
        elif item.id in scope.interrupted:
            call, task = scope.interrupted[item.id]
            if scope.tool_tasks[task] > 1:
                raise ApiError("turn_failed", SHARED_TASK)
            if value.get("type") == "tool_approval":
                pauses.review(item.id, "decision", [call], [_allowed(item.response_schema)])
            elif value == ROLE_GATE:
                pauses.add(item.id, "role", [call])
            else:
                pauses.add(item.id, "tool", [call])
                if value != GATE:
                    pauses.questions[call.id] = question
        else:
            pauses.ask(item.id, "node", question)
    pauses.waiting = list({call.id: call for call in pauses.waiting}.values())
    return pauses


def at_breakpoint(upcoming: Collection[str], tools: Collection[str], saver: TurnSaver) -> Pauses:
    """`interrupt_before` or `interrupt_after`. Calls that ToolNodes will run wait for approval."""
    pauses = Pauses()
    # A handoff's result goes to the parent, and leaves the call open in its own graph.
    done = {m.tool_call_id for m in messages_of(saver.values) if isinstance(m, ToolMessage)}
    if calls := [c for c in proposed_calls(saver) if c.tool in tools and c.id not in done]:
        pauses.add(BREAKPOINT, "tool", calls)
    elif upcoming:
        pauses.ask(BREAKPOINT, BREAKPOINT, f"Go on to {', '.join(dict.fromkeys(upcoming))}?")
    return pauses


def resume(scope: Scope, pauses: dict[str, Any], saver: TurnSaver) -> Command[Any] | None:
    """The graph's input."""
    given, values = scope.run.answers, dict[str, Any]()
    proposed = {call.id: call for call in proposed_calls(saver)}
    for name, pause in pauses.items():
        answers = {
            call: Decision(True) if call in given.results else given.decisions[call]
            for call in pause["calls"]
        }
        if pause["kind"] in ("batch", "decision"):
            allowed = pause.get("allowed") or [DECISIONS] * len(answers)
            decisions = [
                _decision(answer, proposed.get(call), kinds)
                for (call, answer), kinds in zip(answers.items(), allowed, strict=True)
            ]
            values[name] = {"decisions": decisions} if pause["kind"] == "batch" else decisions[0]
            continue
        for call, answer in answers.items():
            if pause["kind"] != "role":
                values[name] = answer.value
            if answer.arguments is not None:
                _edit(scope, saver, call, answer.arguments)
        if pause["kind"] == BREAKPOINT:
            return _past_breakpoint(*answers.values())
    return Command(resume=values) if values and BREAKPOINT not in pauses else None


def acknowledge(run: Run, pauses: dict[str, Any]) -> None:
    """A node's own interrupt is shown as a call, for which no tool will give a result."""
    for pause in pauses.values():
        for call in pause["calls"] if pause["kind"] in ("node", BREAKPOINT) else ():
            run.reply.result(call, acknowledgement(run.answers.decisions[call]))


def _past_breakpoint(answer: Decision) -> Command[Any] | None:
    if not answer.approved:
        raise TurnCancelledError("The exchange was stopped at the graph's breakpoint")
    if answer.answer is None:
        return None
    return Command(update={"messages": [HumanMessage(result_text(answer.answer))]})


def _decision(answer: Decision, call: ToolCall | None, allowed: list[str]) -> dict[str, Any]:
    """In the words of HumanInTheLoopMiddleware."""
    if not answer.approved:
        kind = "respond" if "reject" not in allowed and "respond" in allowed else "reject"
        return {"type": kind, "message": denial(answer)}
    if not {"approve", "edit"} & set(allowed):
        return {"type": "respond", "message": acknowledgement(answer)}
    if not call or (answer.arguments is None and "approve" in allowed):
        return {"type": "approve"}
    if "edit" not in allowed:
        raise ApiError("invalid_request", f"The agent allows no edit of a call to {call.tool}.")
    arguments = call.arguments if answer.arguments is None else answer.arguments
    return {"type": "edit", "edited_action": {"name": call.tool, "args": arguments}}


def _edit(scope: Scope, saver: TurnSaver, call_id: str, arguments: dict[str, Any]) -> None:
    """No middleware will tell the model of this edit, so its own message is changed."""
    for values, key in histories(saver):
        for call in open_calls(values[key]):
            if call["id"] == call_id:
                scope.edits[call_id, call["name"]] = arguments
                caller = next(m for m in reversed(values[key]) if isinstance(m, AIMessage))
                set_arguments(caller, call_id, arguments)


def _allowed(schema: Any) -> list[str]:
    """The decisions that a single call's interrupt takes. Only its schema tells."""
    titles = {schema.get("title"), *schema.get("$defs", ())} if schema else set()
    return [kind for kind in DECISIONS if f"{kind.title()}Decision" in titles] or DECISIONS


def proposed_calls(saver: TurnSaver) -> list[ToolCall]:
    """The calls that have no result yet, in any history."""
    calls = (call for values, key in histories(saver) for call in open_calls(values[key]))
    return list({c["id"]: as_call(c["id"], c["name"], c["args"]) for c in calls}.values())


def _matching(actions: Iterable[Any], proposed: list[ToolCall]) -> list[ToolCall]:
    """A batch names no call ids, so each action is matched by its tool and arguments."""
    calls: list[ToolCall] = []
    for action in actions:
        wanted = action.get("name"), action.get("args")
        fitting = [c for c in proposed if (c.tool, c.arguments) == wanted and c not in calls]
        if not fitting:
            return []
        calls.append(fitting[0])
    return calls
