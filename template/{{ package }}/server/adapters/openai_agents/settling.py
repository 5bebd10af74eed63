"""Turns a pause that ended unfinished into plain history. It reads only the saved JSON, so it
works whatever has become of the agents and their tools."""

from collections.abc import Iterator
from typing import Any

from ...core.events import ToolCall
from ..contract import Run
from ..tool_calls import recap, result_text
from . import pauses, private
from .items import ARGUMENTS, edit_call, output_item, read_call

Settled = list[tuple[ToolCall, str]]


def settle(run: Run) -> dict[str, Any]:
    """The state as if the paused turn had ended with its calls' results."""
    state = dict(run.state)
    own, *nested = pauses.states(saved := state.pop("paused"))
    items, left = _answer(_items(own), [*run.settled])
    if untold := [*(each for helper in nested for each in _approved(run, helper)), *left]:
        items.append({"role": "assistant", "content": recap(untold)})
    helpers = state.get("helpers", {})
    return state | {
        "history": state["history"] + items,
        "active": state.get("speaker", saved["current_agent"]["name"]),
        "helpers": {key: _answer(kept, left)[0] for key, kept in helpers.items()},
    }


def _items(state: dict[str, Any]) -> list[Any]:
    saved = state["session_items"]
    return [private.as_input(i["raw_item"]) for i in saved if i["type"] != "tool_approval_item"]


def _answer(items: list[Any], settled: Settled) -> tuple[list[Any], Settled]:
    """The items with these results, and the calls that have no place among them."""
    waiting = {}
    for item in items:
        if item.get("type") in ARGUMENTS:
            waiting[item["call_id"]] = item
        else:
            waiting.pop(item.get("call_id"), None)
    outputs, left = [], []
    for call, result in settled:
        item = waiting.get(call.id)
        if item and read_call(item).tool == call.tool and (output := output_item(item, result)):
            if read_call(item) != call:
                edit_call(item, call.arguments)
            outputs.append(output)
        else:
            left.append((call, result))
    # The provider would run a hosted call, or ask about it again.
    asked = {call.id for call, _ in left}
    kept = [i for i in items if i.get("type") != "mcp_approval_request" or i["id"] not in asked]
    return private.without_stranded_calls(kept + outputs), left


def _approved(run: Run, helper: dict[str, Any]) -> Iterator[tuple[ToolCall, str]]:
    """The calls of a waiting helper that ran after its earlier pauses."""
    items = _items(helper)
    results = {item.get("call_id"): item["output"] for item in items if "output" in item}
    for call in (read_call(item) for item in items if item.get("type") in ARGUMENTS):
        if call.id in results and f"{call.tool} {call.id}" in run.tool_calls.spent:
            yield call, result_text(results[call.id])
