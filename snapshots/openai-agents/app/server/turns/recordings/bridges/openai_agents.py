"""OpenAI Agents: a tool gives any object, and may write to the run's context."""

import copy
import inspect
import json
from collections.abc import Collection
from dataclasses import replace
from functools import partial, wraps
from importlib import import_module
from pkgutil import resolve_name
from typing import Any

from ....adapters.openai_agents import built_in, fields, private, values
from ....adapters.openai_agents.items import read_call, running_call
from ....adapters.openai_agents.patches import PACKAGE
from ....core.errors import ApiError, ToolError
from ....core.events import ToolCall
from ....core.patches import Called, Patch, verify
from ..log import StepLog, current_log
from ..values import as_shown, with_shown
from ..writes import Json, Watch

ACTIONS = "agents.run_internal.tool_actions"
EXECUTION = "agents.run_internal.tool_execution"
INVOKE, RESULT = "_invoke_function_tool_with_metadata", "_FunctionToolInvocationResult"
RELIED_ON = [
    Patch(f"{EXECUTION}:{INVOKE}", "function_tool context arguments"),
    Called(f"agents.tool:{RESULT}", "output is_sdk_generated_error"),
    Patch(f"{ACTIONS}:ComputerAction._execute_action_and_capture", "computer tool_call"),
    Patch(f"{ACTIONS}:CustomToolAction.execute", "agent call hooks context_wrapper config"),
]


async def built_in_tool(log: StepLog, own: Any, call_id: str, request: Any, *rest: Any) -> Any:
    """A shell, a custom tool, or one of a patch's operations."""
    step = log.run.tool_calls.step(call_id)
    call = ToolCall(call_id, step.name, step.request) if step else running_call(request)
    async with log.tool(call, *_watches(log)) as take:
        if take.runs:
            result = own(request, *rest)
            take.result = await result if inspect.isawaitable(result) else result
    if take.text is not None:
        raise ToolError(take.text.removeprefix("Error: "))
    return take.result


def _function(invoke: Any, result_type: Any) -> Any:
    @wraps(invoke)
    async def recorded(**given: Any) -> Any:
        if not (log := current_log()) or private.helper_of(given["function_tool"]):
            return await invoke(**given)  # a helper's own steps are recorded
        async with log.tool(running_call(given["context"]), *_watches(log)) as take:
            if take.runs:
                result = await invoke(**given)
                take.result = [with_shown(result.output, str), result.is_sdk_generated_error]
                return result
        if take.text is not None:
            return result_type(take.text, take.is_error)
        return result_type(as_shown(take.result[0], str), take.result[1])

    return recorded


def _computer(act: Any) -> Any:
    async def recorded(computer: Any, tool_call: Any) -> Any:
        if not (log := current_log()):
            return await act(computer, tool_call)
        async with log.tool(read_call(tool_call), *_watches(log)) as take:
            if take.runs:
                take.result = await act(computer, tool_call)
        if take.text is None:
            return take.result
        # Its result can only be a picture, and a new one shows whether the action took place.
        look = {"actions": None, "action": {"type": "screenshot"}}
        return await act(computer, tool_call.model_copy(update=look))

    return staticmethod(recorded)


def _custom(execute: Any) -> Any:
    """A sandbox's is made for each run, so the adapter has not wrapped it."""

    async def recorded(*, call: Any, **given: Any) -> Any:
        if (log := current_log()) and not built_in.is_checked(call.custom_tool):
            call = replace(call, custom_tool=(tool := copy.copy(call.custom_tool)))
            tool.on_invoke_tool = partial(built_in_tool, log, tool.on_invoke_tool, "")
        return await execute(call=call, **given)

    return staticmethod(recorded)


def _watches(log: StepLog) -> list[Watch]:
    """The context's changed fields, and the sessions of the agents that functions run."""
    state = log.parts["state"]
    context = state.context

    def read_context() -> Json:
        try:
            return {json.dumps(change["at"]): change for change in context.changes(paused=True)}
        except ApiError as error:  # which the turn's end reports, if it is still so
            return {"": error}

    def write_context(changes: Json, changed: Collection[str]) -> None:
        for path in (json.loads(key) for key in changed if key not in changes):
            holder, was, declared = context._find(path)
            was = was if was is fields.ABSENT else values.read({"value": was}, declared)
            fields.put(holder, path[-1], was)
        context.restore([changes[key] for key in changed if key in changes], resumes=True)

    def read_sessions() -> Json:
        return {key: history.items for key, history in state.helpers.items()}

    def write_sessions(items: Json, changed: Collection[str]) -> None:
        for key in changed:
            state.helpers[key].items = items[key]

    return [
        Watch(id(context), read_context, write_context),
        Watch(id(state.helpers), read_sessions, write_sessions),
    ]


def _install() -> None:
    verify(PACKAGE, RELIED_ON)
    running, actions = vars(import_module(EXECUTION)), import_module(ACTIONS)
    running[INVOKE] = _function(running[INVOKE], resolve_name(f"agents.tool:{RESULT}"))
    computer, custom = actions.ComputerAction, actions.CustomToolAction
    computer._execute_action_and_capture = _computer(computer._execute_action_and_capture)
    custom.execute = _custom(custom.execute)


_install()
