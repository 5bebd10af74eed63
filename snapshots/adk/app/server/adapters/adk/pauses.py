"""ADK's ways to wait for a person as approvals and questions, and the answers as ADK's events."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from google.adk.events import Event
from google.adk.workflow.utils import _rehydration_utils as replay
from google.adk.workflow.utils._workflow_hitl_utils import confirmation_interrupt_id
from google.genai.types import Content, FunctionCall, FunctionResponse, Part

from ...core.errors import TurnCancelledError, UnreadableStateError
from ...core.events import Decision, ToolCall
from ..contract import QUESTION, Run
from ..tool_calls import TOOL_GONE, acknowledgement, as_call, denial

CONFIRMATION = "adk_request_confirmation"
CREDENTIAL = "adk_request_credential"
INPUT = "adk_request_input"
ASKING_TOOLS = (INPUT, "get_user_choice")
MISFIT = "Error: this answer does not fit the question's response_schema."


@dataclass(frozen=True)
class Pause:
    call: ToolCall
    """As the client sees it."""
    question: Any = None
    """None for an approval."""
    confirms: bool = False
    """A tool waits to be run, or run again."""
    payload: Any = None
    """The data that such a tool proposed, for the person to change."""


def pause_of(call: FunctionCall) -> Pause | None:
    """What the call asks of a person, if ADK leaves it unanswered."""
    args = call.args or {}
    if call.name == CONFIRMATION and (asked := args.get("originalFunctionCall")):
        request = args.get("toolConfirmation", {})
        gated = as_call(asked["id"], asked["name"], asked.get("args"))
        return _confirmation(gated, request.get("hint"), request.get("payload"))
    if call.name == INPUT and is_of_step(call.id):
        step = args["payload"]
        gated = as_call(call.id, step["tool_name"], step["args"])
        return _confirmation(gated, args.get("message"), step.get("confirmation_payload"))
    if call.name not in ASKING_TOOLS:
        return None
    given = {name: args[name] for name in args if args[name] is not None and name != "interruptId"}
    question = given["message"] if given.keys() == {"message"} else given
    if "interruptId" in args:  # a node asks, and no tool
        return Pause(as_call(call.id, QUESTION, given), question)
    return Pause(as_call(call.id, call.name, args), question)


def is_of_step(call_id: str | None) -> bool:
    """Whether this is the approval of a tool that a workflow runs as a node."""
    return (call_id or "").startswith(confirmation_interrupt_id(""))


def _confirmation(call: ToolCall, hint: str | None, payload: Any) -> Pause:
    question = None if payload is None else {"message": hint, "payload": payload}
    return Pause(call, question, confirms=True, payload=payload)


class Resumption:
    """A turn's answers. `is_gone` says whether an agent, by name, has lost a tool."""

    def __init__(self, run: Run, events: list[Event], is_gone: Callable[[str, str], bool]) -> None:
        self._run = run
        self._is_gone = is_gone
        self._branches: dict[str | None, tuple[Event, list[Part]]] = {}
        self.asked_again: list[Pause] = []
        for call_id, decision in run.answers.decisions.items():
            event, call = _find(events, call_id)
            if not (pause := pause_of(call)):
                raise UnreadableStateError("its state lacks the call that it is waiting for")
            if pause.confirms:
                self._confirm(event, call, pause, decision)
            else:
                self._answer(event, call, pause, decision)
        for call_id, result in run.answers.results.items():
            event, call = _find(events, call_id)
            self._respond(event, call_id, call.name, result=result)
            run.reply.result(call_id, result)

    def events(self) -> list[Event]:
        """One for each branch that is waiting."""
        return [
            Event(
                author="user",
                content=Content(role="user", parts=parts),
                **event.model_dump(include={"invocation_id", "branch", "isolation_scope"}),
            )
            for event, parts in self._branches.values()
        ]

    def _confirm(self, event: Event, call: FunctionCall, pause: Pause, said: Decision) -> None:
        if call.name == CONFIRMATION and self._is_gone(event.author, pause.call.tool):
            self._respond(event, pause.call.id, pause.call.tool, result=TOOL_GONE)
            self._run.reply.result(pause.call.id, TOOL_GONE)
        elif call.name == INPUT and said.arguments is not None:
            # The hook that changes a tool's arguments confirms it. A workflow's function takes
            # no changed ones, and must not run on its old ones.
            self._respond(event, call.id, call.name, confirmed=False)
        elif (payload := pause.payload if said.answer is None else said.answer) is None:
            self._respond(event, call.id, call.name, confirmed=said.approved)
        else:
            agrees = said.approved and said.answer is not False
            self._respond(event, call.id, call.name, confirmed=agrees, payload=payload)

    def _answer(self, event: Event, call: FunctionCall, pause: Pause, said: Decision) -> None:
        value, shown = said.value, acknowledgement(said)
        if not said.approved and pause.call.tool != QUESTION:
            value = shown = denial(said)
        # ADK would fail the turn over an answer of the wrong type.
        if _fits({"result": value}, (call.args or {}).get("response_schema")):
            self._respond(event, call.id, call.name, result=value)
            self._run.reply.result(pause.call.id, shown)
        elif said.approved:
            self._run.reply.result(pause.call.id, MISFIT)
            self.asked_again.append(pause)
        else:
            raise TurnCancelledError("A question that needs an answer was declined")

    def _respond(self, event: Event, call_id: str | None, name: str | None, **fields: Any) -> None:
        part = Part(function_response=FunctionResponse(id=call_id, name=name, response=fields))
        self._branches.setdefault(event.branch, (event, []))[1].append(part)


def _find(events: list[Event], call_id: str) -> tuple[Event, FunctionCall]:
    """The latest call with this id, or the request to confirm it."""
    for event in reversed(events):
        for call in event.get_function_calls():
            if call.id == call_id or ((pause := pause_of(call)) and pause.call.id == call_id):
                return event, call
    raise UnreadableStateError("its state lacks the call that it is waiting for")


def _fits(response: dict[str, Any], schema: Any) -> bool:
    """Whether ADK would take this answer to a request for input."""
    value = replay._unwrap_response(response, parse_json=not replay._schema_expects_text(schema))
    try:
        replay._validate_resume_response(value, schema)
    except ValueError:
        return False
    return True
