"""Closes a pause whose resume did not finish, so that the model knows what became of its calls."""

from collections.abc import Iterator, Sequence
from typing import Any

from agent_framework import AgentSession, Content, Message

from ...core.events import ToolCall
from ..tool_calls import as_call, recap, result_text
from . import checkpoints
from .history import new_message
from .patches import BUDGET, PAUSE, QUEUE

Settled = Sequence[tuple[ToolCall, str]]
NO_RESULT = "Error: the turn ended before this call had a result."
APPROVALS = ("function_approval_request", "function_approval_response")


def settle(session: AgentSession, history: str, settled: Settled, checkpoint: Any) -> None:
    """A workflow starts anew, so it is told of the calls in its `checkpoint` too."""
    left, messages = list(settled), []
    unanswered = _unanswered(saved := session.state[history]["messages"])
    for message in saved:
        message.contents = [each for each in message.contents if each.type not in APPROVALS]
        if message.contents:
            messages.append(message)
        if calls := [each for each in message.contents if id(each) in unanswered]:
            messages.append(Message("tool", [_result(call, left) for call in calls]))
    if untold := [*_finished_calls(checkpoint), *left]:
        messages.append(new_message("assistant", recap(untold)))
    session.state = without_pause(session.state)
    session.state[history]["messages"] = messages


def without_pause(state: dict[str, Any]) -> dict[str, Any]:
    """A session's state, less the framework's records of the calls that wait."""
    kept = {name: value for name, value in state.items() if name != BUDGET}
    for name, value in kept.items():
        if isinstance(value, dict) and (name == PAUSE or QUEUE in value):
            kept[name] = {"rules": value.get("rules", [])}
    return kept


def _unanswered(messages: list[Message]) -> set[int]:
    """The calls' identities, since a model may use an id twice."""
    calls: list[Content] = []
    for content in (each for message in messages for each in message.contents):
        if content.type == "function_call" and not (content.hosted or content.informational_only):
            calls.append(content)
        elif content.type == "function_result":
            answered = next((call for call in calls if call.call_id == content.call_id), None)
            calls = [call for call in calls if call is not answered]
    return set(map(id, calls))


def _result(call: Content, left: list[tuple[ToolCall, str]]) -> Content:
    text = NO_RESULT
    for ran, result in left:
        if (ran.id, ran.tool) == (call.call_id, call.name):
            left.remove((ran, result))
            # A filter may have left no arguments to show.
            call.arguments = result_text(ran.arguments) if ran.arguments else call.arguments
            text = result
            break
    call.user_input_request = None
    return Content.from_function_result(call.call_id or "", id=call.id, result=text)


def _finished_calls(checkpoint: Any) -> list[tuple[ToolCall, str]]:
    """Read from its JSON, which may not fit the workflow any more."""
    calls, results = {}, {}
    for content in _objects(checkpoint):
        key = str(content.get("call_id")), str(content.get("id"))
        if content.get("type") == "function_call":
            calls[key] = as_call(key[0], content.get("name"), content.get("arguments"))
        elif content.get("type") == "function_result":
            results[key] = result_text(content.get("result"))
    return [(call, results[key]) for key, call in calls.items() if key in results]


def _objects(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict):
        yield value
        if nested := value.get("sub_workflow_checkpoint"):
            value = checkpoints.nested_state(nested)
        value = list(value.values())
    for item in value if isinstance(value, list) else ():
        yield from _objects(item)
