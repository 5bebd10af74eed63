"""Passes each tool call through `run.tool_calls`, whichever Runner makes it."""

import copy
import inspect
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from contextvars import ContextVar
from functools import cache, wraps
from typing import Any

from google.adk.agents import Context
from google.adk.plugins import BasePlugin
from google.adk.runners import Runner
from google.adk.tools.agent_tool import AgentTool
from google.adk.tools.base_tool import BaseTool
from google.adk.workflow import FunctionNode
from google.adk.workflow.utils._workflow_hitl_utils import (
    confirmation_interrupt_id,
    parse_tool_confirmation,
)

from ...core.errors import ApiError
from ...window.messages import as_object
from ..contract import RUN
from ..tool_calls import DENIED, as_call
from ..tool_errors import tool_failure
from . import checks, tools
from .scope import Scope
from .stored import plain, result_shown

Result = dict[str, Any] | None
Items = AsyncGenerator[Any]
_AGENT_TOOL: ContextVar[tuple[AgentTool, Scope] | None] = ContextVar("agent_tool", default=None)


class _Hooks(BasePlugin):
    def __init__(self, scope: Scope) -> None:
        super().__init__(f"agent_server_{type(self).__name__}")
        self._scope, self._run = scope, scope.run


class FirstToolHooks(_Hooks):
    async def before_tool_callback(
        self, *, tool: BaseTool, tool_args: dict[str, Any], tool_context: Context
    ) -> Result:
        _AGENT_TOOL.set((tool, self._scope) if isinstance(tool, AgentTool) else None)
        if not _is_step(tool, tool_context):
            self._scope.helpers.watch(tool_context)
            if (result := self._scope.helpers.earlier_result(tool.name, tool_context)) is not None:
                return result
        call = as_call(_id(tool, tool_context), tool.name, tool_args)
        if self._run.tool_calls.must_ask(call) and tools.in_session(tool_context):
            tool_context.request_confirmation()
            return {"error": "This tool call requires confirmation."}
        verdict = self._run.tool_calls.before(call)
        if isinstance(verdict, str):
            return _as_result(verdict)
        if verdict.arguments is not tool_args:
            tool_args.clear()
            tool_args.update(copy.deepcopy(verdict.arguments))  # the tool may change them
        decision = self._run.answers.decisions.get(verdict.id)
        if decision and decision.arguments is not None and tool_context.tool_confirmation:
            tool_context.tool_confirmation.confirmed = True  # see Resumption, for a step
            return _bad_arguments(tool, tool_args)
        return None

    async def after_tool_callback(
        self, *, tool: BaseTool, tool_args: dict[str, Any], tool_context: Context, result: Any
    ) -> Result:
        helpers, call_id = self._scope.helpers, _id(tool, tool_context)
        if (earlier := helpers.earlier_result(tool.name, tool_context)) is not None:
            del helpers.finished[call_id]  # ids may come again
            return earlier  # the owner's callbacks have had it
        has_event = tools.in_session(tool_context) and not _is_step(tool, tool_context)
        may_come_later = has_event and (tool.is_long_running or result is None)
        # A client may be shown an approved call's result, so that is taken from its event.
        is_unjudged = self._scope.is_filtered and call_id in self._run.answers
        if tool_context.actions.requested_tool_confirmations:
            tool_context.actions.skip_summarization = True  # or the model would go on meanwhile
        elif not (may_come_later or is_unjudged):
            # Its event waits for the other calls of the reply, and the turn may end before that.
            self._run.tool_calls.after(call_id, result_shown(plain(result)))
        return None


class LastToolHooks(_Hooks):
    async def after_tool_callback(
        self, *, tool: BaseTool, tool_args: dict[str, Any], tool_context: Context, result: Any
    ) -> Result:
        waits = tool.is_long_running and not result and not _is_step(tool, tool_context)
        if not waits or not tools.in_session(tool_context):
            return None
        # Otherwise another call's result would go to the model without this one's.
        tool_context.actions.skip_summarization = True
        self._scope.unanswered.add(tool_context.function_call_id)
        return {"result": "Waiting for the client."}

    async def on_tool_error_callback(
        self, *, tool: BaseTool, tool_args: dict[str, Any], tool_context: Context, error: Exception
    ) -> Result:
        if not isinstance(error, Exception) or type(tool) is BaseTool:
            return None  # cancelled, or an unknown tool, which ADK explains to the model
        if _is_step(tool, tool_context):
            self._run.tool_calls.after(_id(tool, tool_context), tool_failure(error))
            return None  # no model is there to be told, so the workflow retries or fails
        # ADK asks plugins first, but the agent's own handlers should have their say.
        agent = tool_context.get_invocation_context().agent
        for handle in getattr(agent, "canonical_on_tool_error_callbacks", ()):
            answer = handle(tool=tool, args=tool_args, tool_context=tool_context, error=error)
            result: Result = await answer if inspect.isawaitable(answer) else answer
            if result is not None:
                return result
        return {"error": tool_failure(error)}


class OwnRunnerHooks(BasePlugin):
    """For a Runner of the owner's, which may outlive the turn and handles errors in its own way."""

    async def before_tool_callback(
        self, *, tool: BaseTool, tool_args: dict[str, Any], tool_context: Context
    ) -> Result:
        run, call = RUN.get(), as_call(_id(tool, tool_context), tool.name, tool_args)
        verdict = run and run.tool_calls.before(call)
        return _as_result(verdict) if isinstance(verdict, str) else None

    async def after_tool_callback(
        self, *, tool: BaseTool, tool_context: Context, result: Any, **_: Any
    ) -> None:
        if run := RUN.get():
            run.tool_calls.after(_id(tool, tool_context), result_shown(plain(result)))

    async def on_tool_error_callback(
        self, *, tool: BaseTool, tool_context: Context, error: Exception, **_: Any
    ) -> None:
        if run := RUN.get():
            run.tool_calls.after(_id(tool, tool_context), f"Error: {type(error).__name__}")


@cache
def reach_all_calls() -> None:
    """In the classes, since start-up cannot see all Runners and functions."""
    run_async, run_impl = Runner.run_async, FunctionNode._run_impl

    @wraps(run_async)
    def with_hooks(runner: Runner, **options: Any) -> Any:
        plugins, running = runner.plugin_manager.plugins, _AGENT_TOOL.get()
        if running and running[0].agent is runner.agent and not plugins:  # `include_plugins=False`
            plugins += running[1].plugins
        elif RUN.get() and not any(isinstance(each, _Hooks | OwnRunnerHooks) for each in plugins):
            plugins.insert(0, OwnRunnerHooks("agent_server"))
        return run_async(runner, **options)

    @wraps(run_impl)
    def run_function(node: FunctionNode, **given: Any) -> Items:
        return _run_function(node, run_impl, **given)

    Runner.run_async = with_hooks  # type: ignore[method-assign,assignment]
    FunctionNode._run_impl = run_function  # type: ignore[method-assign,assignment]


async def _run_function(
    node: FunctionNode, original: Callable[..., Items], *, ctx: Context, node_input: Any
) -> Items:
    """A workflow's gated function is a tool call that no plugin sees."""
    run, call_id = RUN.get(), confirmation_interrupt_id(ctx.node_path)
    if run and (problem := checks.ungated(node, run.tool_calls.approvers)):
        raise ApiError("turn_failed", problem)
    answer = ctx.resume_inputs.get(call_id) if node.require_confirmation else None
    if run and answer and parse_tool_confirmation(answer).confirmed:
        # One that was approved earlier has paused again inside, and is meant to be entered anew.
        is_new = call_id in run.answers
        verdict = run.tool_calls.before(as_call(call_id, node.name, {})) if is_new else None
        if isinstance(verdict, str) or ctx.attempt_count > 1:
            reason = f"the approved step {node.name} failed, and is not run again"
            raise ApiError("turn_failed", f"The turn failed and was not saved: {reason}.")
        if verdict:
            # ADK binds them anew, from a state that may have changed since they were shown.
            bound = node._bind_parameters(ctx, node_input)
            for name, value in verdict.arguments.items():
                if plain(bound.get(name)) != value:
                    bound[name] = node._coerce_param(name, value, node._type_hints.get(name, Any))
            node = node.model_copy()
            vars(node)["_bind_parameters"] = lambda *_: bound
    original = run.recorded("node", original) if run else original
    async with aclosing(original(node, ctx=ctx, node_input=node_input)) as items:
        async for item in items:
            yield item


def _id(tool: BaseTool, context: Context) -> str:
    if _is_step(tool, context) and context.tool_confirmation:  # its call has a new id each time
        return confirmation_interrupt_id(context.node_path)
    return context.function_call_id or ""


def _as_result(text: str) -> dict[str, Any]:
    """The reverse of `result_shown`."""
    return as_object(text) or {"error" if text.startswith((DENIED, "Error:")) else "result": text}


def _is_step(tool: BaseTool, context: Context) -> bool:
    """Whether a workflow runs the tool as a node, with no model calling it."""
    return getattr(context.node, "tool", None) is tool


def _bad_arguments(tool: BaseTool, arguments: dict[str, Any]) -> Result:
    """An approver's arguments for a toolset's tool, whose schema was not known until now."""
    # Imported late, since it is slow to import and seldom needed.
    from jsonschema import Draft202012Validator  # type: ignore[import-untyped, unused-ignore]
    from referencing import Registry

    validator = Draft202012Validator(tools.parameters(tool) or {}, registry=Registry())
    for error in validator.iter_errors(arguments):
        return {"error": f"Not run, as the approver's arguments do not fit: {error.message[:300]}"}
    return None
