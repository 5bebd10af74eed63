"""Saves the SDK's RunState for a turn that waits, and loads it with the answers applied."""

from collections.abc import Iterator
from typing import Any

from agents import Agent, RunResultStreaming, RunState

from ...core.errors import ApiError
from ...core.events import ToolCall
from ..tool_calls import denial
from .items import ARGUMENTS, edit_call, read_call
from .scope import Scope

AGENT_REFERENCES = ("agent", "current_agent", "source_agent", "target_agent")


def save(result: RunResultStreaming, history: list[Any]) -> dict[str, Any]:
    saved = result.to_state().to_json(context_serializer=lambda _: {})
    for state in states(saved):
        state["context"]["context"] = {}  # a mapping bypasses the serializer
    if saved["original_input"] == history:
        del saved["original_input"]
    return saved


def waiting_calls(result: RunResultStreaming) -> list[ToolCall]:
    calls = [read_call(item.raw_item) for item in result.interruptions]
    ids = [call.id for call in calls]
    nested = {item.call_id for item in result.interruptions if item.agent is not result.last_agent}
    outer = {getattr(item, "call_id", None) for item in result.raw_responses[-1].output}
    if len(set(ids)) < len(ids) or nested & outer:  # the user would approve the wrong call
        raise ApiError("turn_failed", "The model gave one id to two calls that wait for an answer.")
    return calls


async def load(
    scope: Scope, agent: Agent, history: list[Any], renamed: dict[str, str], context: Any
) -> RunState[Any]:
    run = scope.run
    saved = run.state["paused"]
    _rename_agents(saved, renamed)
    for call_id, decision in run.answers.decisions.items():
        if decision.approved and decision.arguments is not None:
            _edit_arguments(saved, call_id, decision.arguments)
    saved = {"original_input": history} | saved
    state = await RunState.from_json(agent, saved, context_override=context)
    for item in state.get_interruptions():
        if (call_id := read_call(item.raw_item).id) not in run.answers:
            raise LookupError("it waits for another call")
        if (said := run.answers.decisions.get(call_id)) and not said.approved:
            state.reject(item, rejection_message=denial(said))
        else:
            scope.model_items[call_id] = item.raw_item
            state.approve(item)
    return state


def _edit_arguments(saved: dict[str, Any], call_id: str, arguments: dict[str, Any]) -> None:
    """As if the model had written them: guardrails, hooks and the history all see the edit."""
    copies = [
        item
        for item in _objects(saved)
        if item.get("call_id") == call_id and str(item.get("type")) in ARGUMENTS
    ]
    if not copies:
        message = "approvals: the provider runs this call as the model wrote it, so it was dropped."
        raise ApiError("invalid_request", f"{message} Ask again, and answer with no `arguments`.")
    for item in copies:
        edit_call(item, arguments)
    for state in states(saved):  # its digest of the old arguments is made anew on approval
        state["context"]["tool_invocations"].pop(call_id, None)


def _rename_agents(saved: dict[str, Any], renamed: dict[str, str]) -> None:
    for item in _objects(saved) if renamed else ():
        for key, value in item.items():
            if key in AGENT_REFERENCES and isinstance(value, dict) and value.get("name") in renamed:
                value["name"] = renamed[value["name"]]
            elif key == "agent_name" and isinstance(value, str):
                item[key] = renamed.get(value, value)
            elif key == "tool_use_tracker":
                item[key] = {renamed.get(name, name): tools for name, tools in value.items()}


def states(saved: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The state, and those of the helpers that wait inside it."""
    yield saved
    for entry in (saved["last_processed_response"] or {}).get("functions", ()):
        if nested := entry.get("agent_run_state"):
            yield from states(nested)


def _objects(value: Any) -> Iterator[dict[str, Any]]:
    """All in a saved state, but for earlier turns."""
    if isinstance(value, dict):
        yield value
        value = [item for key, item in value.items() if key != "original_input"]
    for item in value if isinstance(value, list) else ():
        yield from _objects(item)
