"""Turns the stored events of a pause that ended unfinished into those of an exchange that is over.

It reads only the events, so it works whatever has become of the agent.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from google.adk.events._abort_events import _INVOCATION_ABORTED
from google.adk.events._internal_metadata import RESTORED_EVENT_KEY
from google.adk.workflow.utils._workflow_hitl_utils import confirmation_interrupt_id

from ...core.events import ToolCall
from ..tool_calls import as_call, recap
from .pauses import CONFIRMATION, CREDENTIAL, INPUT, is_of_step
from .stored import Stored, calls_in, edit_call, result_shown, results_in

RECAP = "recap"
"""In an event's `custom_metadata`: what to tell agents that are shown no earlier turn."""
NOT_FINISHED = "Error: the turn ended before this call did."
Settled = Sequence[tuple[ToolCall, str]]


def settle(saved: Stored, settled: Settled, is_workflow: bool) -> list[Stored]:
    events, root = saved["events"], saved["agents"][0]
    results = {call.id: text for call, text in settled}
    for call_id, event in saved.get("finished", {}).items():
        results[call_id] = result_shown(results_in(event)[0].get("response"))
    asking = (e for e in reversed(events) if any(c.get("id") in results for c in calls_in(e)))
    invocation = next(asking, events[-1]).get("invocation_id", "")
    exchange = [event for event in events if event.get("invocation_id", "") == invocation]
    for ran, _ in settled:
        edit_call(exchange, ran.id, ran.arguments)
    done = list(_done(exchange, results))
    waiting = list(_waiting(exchange, results))
    task = _open_task(exchange, waiting, results)

    added = []
    for event, call in reversed(waiting):
        if _is_request(call) or (task and event.get("isolation_scope") != task):
            continue
        text = results.get(call["id"], NOT_FINISHED)
        if inner := [each for place, each in done if _is_inside(place, call["id"])]:
            text = recap(inner) if _failed(text) else f"{text}\n\n{recap(inner)}"
        added.append(_result(event, call, text))
    if not task:
        ending = {"invocation_id": invocation, "author": root, "error_code": _INVOCATION_ABORTED}
        if is_workflow:
            ending["custom_metadata"] = {RECAP: recap(each for _, each in done)}
        added.append(ending)

    requests = {id(event) for event, call in waiting if _is_request(call)}
    for event in exchange:
        event.get("actions", {}).pop("requested_tool_confirmations", None)
        event.get("actions", {}).pop("requested_auth_configs", None)
    for event, _ in waiting:
        event.pop("long_running_tool_ids", None)
        # Or ToolCallIntegrityPlugin would fail every later turn over an approver's arguments.
        event.setdefault("custom_metadata", {})[RESTORED_EVENT_KEY] = True
    return [event for event in events if id(event) not in requests] + added


def _waiting(exchange: list[Stored], results: dict[str, str]) -> Iterator[tuple[Stored, Stored]]:
    """The calls with no result or only a placeholder, and their events."""
    latest: dict[str, tuple[Stored, Stored]] = {}
    for event in exchange:
        latest |= {call["id"]: (event, call) for call in calls_in(event)}
        for result in results_in(event):
            if result.get("id") not in results:
                latest.pop(result.get("id", ""), None)
    yield from latest.values()


def _done(
    exchange: list[Stored], results: dict[str, str]
) -> Iterator[tuple[Stored, tuple[ToolCall, str]]]:
    """Each call with its result, and its event. Earlier pauses may have let some run."""
    told: dict[str, Any] = {}
    for event in exchange:
        told |= {result.get("id", ""): result.get("response") for result in results_in(event)}
        if "output" in event:  # a step's, which follows the answer that let it run
            path = event.get("node_info", {}).get("path", "")
            told[confirmation_interrupt_id(path)] = event["output"]
    told |= results
    for event in exchange:
        for call in calls_in(event):
            if call["id"] in told and call["name"] not in (CONFIRMATION, CREDENTIAL):
                name, arguments = call["name"], call.get("args")
                if is_of_step(call["id"]):
                    step = call["args"]["payload"]
                    name, arguments = step["tool_name"], step["args"]
                yield event, (as_call(call["id"], name, arguments), result_shown(told[call["id"]]))


def _open_task(
    exchange: list[Stored], waiting: list[tuple[Stored, Stored]], results: dict[str, str]
) -> str | None:
    """A task agent that alone was waiting goes on with the user, as it does between its turns."""
    tasks = {event.get("isolation_scope") for event in exchange}
    scopes = {event.get("isolation_scope") for event, call in waiting if call["id"] not in tasks}
    scope: str | None = scopes.pop() if len(scopes) == 1 else None
    return scope if scope and _failed(results.get(scope, NOT_FINISHED)) else None


def _is_request(call: Stored) -> bool:
    """Whether ADK made the call, to ask for something. No model is owed its result."""
    of_node = call["name"] == INPUT and "interruptId" in call.get("args", {})
    return of_node or call["name"] in (CONFIRMATION, CREDENTIAL)


def _is_inside(event: Stored, call_id: str) -> bool:
    """Whether it is of a helper that this call ran."""
    in_branch = re.search(f"@{re.escape(call_id)}(\\.|$)", event.get("branch", ""))
    return bool(in_branch) or event.get("isolation_scope") == call_id


def _failed(result: str) -> bool:
    return result.startswith("Error:")


def _result(event: Stored, call: Stored, text: str) -> Stored:
    place = ("invocation_id", "author", "branch", "isolation_scope")
    result = {"id": call["id"], "name": call["name"], "response": {"result": text}}
    return {name: event[name] for name in place if name in event} | {
        "node_info": {"path": event.get("node_info", {}).get("path", "")},
        "content": {"role": "user", "parts": [{"function_response": result}]},
    }
