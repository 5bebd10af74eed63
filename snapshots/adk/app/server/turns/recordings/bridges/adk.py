"""ADK: a tool or a workflow's function writes through its context's `actions`."""

import copy
import inspect
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress
from contextvars import ContextVar
from functools import wraps
from typing import Any

from google.adk.agents import Context
from google.adk.code_executors import BaseCodeExecutor
from google.adk.code_executors.code_execution_utils import CodeExecutionResult
from google.adk.events import Event, EventActions
from google.adk.sessions import State
from google.adk.tools.base_tool import BaseTool
from google.adk.tools.function_tool import FunctionTool
from google.adk.workflow import FunctionNode
from google.adk.workflow._errors import NodeInterruptedError
from google.adk.workflow.utils._workflow_hitl_utils import confirmation_interrupt_id

from ....adapters.adk import stored
from ....adapters.inspection import walk
from ....adapters.tool_calls import as_call
from ....core.events import ToolCall
from ..errors import CutOffError
from ..log import StepLog, current_log
from ..tools import Take
from ..values import as_shown, pack, unpack, with_shown
from ..waiting import as_async, blocking
from ..writes import Json, Watch

ENTERED_AGAIN = {
    "google.adk.agents.llm.task._finish_task_tool",
    *(f"google.adk.tools.{name}" for name in ("agent_tool", "google_search_agent_tool")),
    *(f"google.adk.tools.{name}_tool" for name in ("_node", "exit_loop", "transfer_to_agent")),
    *(f"google.adk.tools.{name}_tool" for name in ("set_model_response", "_request_input")),
}
"""The modules of the tools that only steer the run. A helper's own steps are recorded."""
GATES_HINT = "Please approve or reject the tool call"
"""How `require_confirmation` asks, unlike a tool's own code."""
_RUNNING: ContextVar[object] = ContextVar("adk_recorded", default=None)
"""The context of the call that is being recorded, which a tool may hand on to another."""
_wrappers: set[Any] = set()


async def node(
    log: StepLog, run: Any, function: FunctionNode, *, ctx: Context, node_input: Any
) -> AsyncGenerator[Any, None]:
    # With only this flag, its owner has said that it may start again. It may run other nodes.
    if function.rerun_on_resume and not (function.require_confirmation or function.auth_config):
        async with aclosing(run(function, ctx=ctx, node_input=node_input)) as items:
            async for item in items:
                yield item
        return
    call = ToolCall(confirmation_interrupt_id(ctx.node_path), function.name, {})
    async with _take(log, call, ctx) as take:
        if take.runs:
            events = []
            async with aclosing(run(function, ctx=ctx, node_input=node_input)) as items:
                async for item in items:
                    if isinstance(item, Event) and not item.long_running_tool_ids:
                        events.append(item.model_copy(deep=True))
                    else:
                        take.unkept = "paused"
                    yield item
            has_output = any(event.output is not None for event in events)
            take.result = {
                "events": [_dump_event(event, ctx) for event in events],
                "actions": _dump_actions(ctx.actions, ctx),
                "route": ctx.route,
                "output": None if has_output else ctx.output,
            }
            return
    if take.text is not None:
        raise CutOffError(function.name)
    _load_actions(take.result["actions"], ctx.actions, ctx)
    for event in [_load_event(saved, ctx) for saved in take.result["events"]]:
        yield event
    for name in ("route", "output"):
        if take.result[name] is not None and getattr(ctx, name) is None:
            setattr(ctx, name, take.result[name])


def _tool(run_async: Any) -> Any:
    async def recorded(tool: BaseTool, *, args: Any, tool_context: Context, **more: Any) -> Any:
        log, code = current_log(), getattr(tool, "func", type(tool))
        is_entered = _RUNNING.get() is tool_context or tool_context is None
        if not log or is_entered or getattr(code, "__module__", "") in ENTERED_AGAIN:
            return await run_async(tool, args=args, tool_context=tool_context, **more)
        call_id, actions = tool_context.function_call_id, tool_context.actions
        if getattr(tool_context.node, "tool", None) is tool:  # its call has a new id each time
            call_id = confirmation_interrupt_id(tool_context.node_path)
        call = as_call(call_id, tool.name, args)
        # ADK's gate is inside the tool. A case must meet today's, and not the one it recorded.
        is_played = not (log.is_saved or log.is_repeatable(call))
        is_gated = is_played and await _is_gated(tool, args, tool_context)
        if is_gated and run_async is inspect.unwrap(FunctionTool.run_async):
            return await run_async(_always_gated(tool), args=args, tool_context=tool_context)
        async with _take(log, call, tool_context) as take:
            if take.runs:
                token = _RUNNING.set(tool_context)
                try:
                    result = await run_async(tool, args=args, tool_context=tool_context, **more)
                finally:
                    _RUNNING.reset(token)
                if actions.requested_tool_confirmations or actions.requested_auth_configs:
                    take.unkept = "paused"
                if asked := actions.requested_tool_confirmations.get(call_id or ""):
                    take.asks = pack(
                        [asked.hint, asked.payload, result, actions.skip_summarization]
                    )
                take.result = [
                    with_shown(result, stored.plain),
                    _dump_actions(actions, tool_context),
                ]
                return result
        if take.asks:
            hint, payload, result, skips = unpack(take.asks)
            if is_played and not is_gated and str(hint).startswith(GATES_HINT):
                return {"error": "This call was not run, since it no longer waits for approval."}
            actions.skip_summarization = skips
            tool_context.request_confirmation(hint=hint, payload=payload)
            return result
        if take.text is not None:
            return {"error": take.text} if take.is_error else take.text
        _load_actions(take.result[1], actions, tool_context)
        return as_shown(take.result[0], stored.plain)

    return recorded


async def _is_gated(tool: BaseTool, args: Any, context: Context) -> bool:
    with suppress(Exception):  # the owner's rule may be given arguments that ADK would refuse
        return not context.tool_confirmation and await tool.check_require_confirmation(
            args, context
        )
    return False


def _always_gated(tool: BaseTool) -> BaseTool:
    """Its function cannot run, even if the owner's rule would answer otherwise a second time."""

    async def always(*_: Any, **__: Any) -> bool:
        return True

    vars(gated := copy.copy(tool))["check_require_confirmation"] = always
    return gated


def _executor(execute_code: Any) -> Any:
    async def run(log: StepLog, executor: Any, context: Any, given: Any) -> Any:
        async with log.tool(ToolCall("", "execute_code", {"code": given.code})) as take:
            if take.runs:
                take.result = await as_async(execute_code)(executor, context, given)
        return take.result if take.text is None else CodeExecutionResult(stderr=take.text)

    def recorded(executor: Any, invocation_context: Any, code_execution_input: Any) -> Any:
        given = executor, invocation_context, code_execution_input
        return blocking(run(log, *given)) if (log := current_log()) else execute_code(*given)

    return recorded


def _take(log: StepLog, call: ToolCall, context: Context) -> Take:
    """A `temp:` key may hold a client, or what all sessions share."""
    state = Watch.part_of(context.session.state, _is_watched)
    return log.tool(call, state, Watch.of(log.parts["artifacts"]), pauses=NodeInterruptedError)


def _is_watched(key: str) -> bool:
    return not key.startswith(State.TEMP_PREFIX)


def _dump_actions(actions: EventActions, context: Context) -> Json:
    """A value that the session's state has too is not stored again."""
    state, delta = context.session.state, actions.state_delta
    own = {k: v for k, v in delta.items() if not (_is_watched(k) and k in state and state[k] is v)}
    left_out = {"state_delta", "requested_tool_confirmations", "requested_auth_configs"}
    fields = {name: value for name, value in actions if value is not None and name not in left_out}
    return {"fields": fields, "keys": [*delta], "values": own}


def _load_actions(saved: Json, actions: EventActions, context: Context) -> None:
    for name, value in saved["fields"].items():
        setattr(actions, name, value)
    state, values = context.session.state, saved["values"]
    state.update({key: value for key, value in values.items() if not _is_watched(key)})
    actions.state_delta.update({k: values[k] if k in values else state[k] for k in saved["keys"]})


def _dump_event(event: Event, context: Context) -> Json:
    for key, value in event.actions.state_delta.items():  # it is a copy
        if key in context.session.state and context.session.state[key] == value:
            event.actions.state_delta[key] = context.session.state[key]
    left_out = {"id", "timestamp", "invocation_id", "output", "actions"}
    return {
        "json": event.model_dump_json(exclude_defaults=True, exclude=left_out),
        "output": event.output,
        "actions": _dump_actions(event.actions, context),
    }


def _load_event(saved: Json, context: Context) -> Event:
    event = Event.model_validate_json(saved["json"])
    event.output = saved["output"]
    _load_actions(saved["actions"], event.actions, context)
    return event


def _cover(base: Any, name: str, wrap: Callable[[Any], Any]) -> None:
    """Its subclasses, also those that are yet to be imported."""

    def cover(kind: Any, /, **_: Any) -> None:
        own = getattr(kind, name)
        if own not in _wrappers and own is not getattr(base, name):
            _wrappers.add(wrapper := wraps(own)(wrap(own)))
            setattr(kind, name, wrapper)

    is_model = hasattr(base, "__pydantic_init_subclass__")
    setattr(base, f"__{'pydantic_' * is_model}init_subclass__", classmethod(cover))
    for kind in walk(base, type.__subclasses__):
        cover(kind)


_cover(BaseTool, "run_async", _tool)
_cover(BaseCodeExecutor, "execute_code", _executor)
