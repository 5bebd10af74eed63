"""Puts the server's check before each function tool, and adds the turn's own tools."""

from collections.abc import Awaitable, Callable
from functools import wraps
from typing import Any

from agents import (
    Agent,
    FunctionTool,
    InputGuardrailTripwireTriggered,
    OutputGuardrailTripwireTriggered,
    Tool,
    ToolErrorFormatterArgs,
    ToolGuardrailFunctionOutput,
    ToolInputGuardrail,
    ToolInputGuardrailData,
    ToolInputGuardrailTripwireTriggered,
    ToolOutputGuardrailTripwireTriggered,
)
from agents.tool_context import ToolContext

from ..contract import RUN, ExternalTool, Run, refuse_name_clash
from ..tool_calls import TOOL_GONE, as_call
from ..tool_errors import tool_failure
from . import built_in, private
from .team import Team

Invoke = Callable[[ToolContext[Any], str], Awaitable[Any]]
TRIPWIRES = (
    InputGuardrailTripwireTriggered,
    OutputGuardrailTripwireTriggered,
    ToolInputGuardrailTripwireTriggered,
    ToolOutputGuardrailTripwireTriggered,
)
NOT_AS_APPROVED = "Error: these are not the arguments that were approved, so the tool did not run."


def equip(team: Team) -> None:
    for agent in team.agents.values():
        _intercept_tools(agent, team.speaks(agent))
        built_in.hide_errors(agent)
    for tool in team.function_tools():
        if not private.handles_failures(tool):
            tool.on_invoke_tool = _catching(tool.on_invoke_tool)


def objection(run: Run, context: ToolContext[Any]) -> str | None:
    """The result to give instead of running this call, if any."""
    call = as_call(context.tool_call_id, context.tool_name, context.tool_arguments)
    verdict = run.tool_calls.before(call)
    if isinstance(verdict, str):
        return verdict
    # An approver's edit is in the call by now: see paused.py.
    return None if verdict is call or verdict == call else NOT_AS_APPROVED


def is_checked(tool: Tool) -> bool:
    return isinstance(tool, FunctionTool) and CHECK in (tool.tool_input_guardrails or ())


def describe_failure(failure: ToolErrorFormatterArgs[Any]) -> str | None:
    return tool_failure(failure.error) if failure.error else None


def _check(data: ToolInputGuardrailData) -> ToolGuardrailFunctionOutput:
    if (run := RUN.get()) and (result := objection(run, data.context)) is not None:
        return ToolGuardrailFunctionOutput.reject_content(result)
    return ToolGuardrailFunctionOutput.allow()


CHECK = ToolInputGuardrail[Any](_check, "server")


def _intercept_tools(agent: Agent, speaks: bool) -> None:
    """A clone with more tools would not do: handoffs lead to the originals."""

    async def get_all_tools(run_context: Any) -> list[Tool]:
        tools = await type(agent).get_all_tools(agent, run_context)
        if speaks and (run := RUN.get()):
            refuse_name_clash(run.tools, {t.name for t in tools})  # MCP names are known only now
            tools = [*tools, *map(_function_tool, run.tools)]
        for tool in tools:
            if isinstance(tool, FunctionTool) and not is_checked(tool):
                tool.tool_input_guardrails = [*(tool.tool_input_guardrails or ()), CHECK]
        return tools

    agent.get_all_tools = get_all_tools  # type: ignore[method-assign]


def _function_tool(tool: ExternalTool) -> FunctionTool:
    """A client's tool pauses as if for approval. The check then gives what the client sent."""

    async def invoke(context: ToolContext[Any], arguments: str) -> str:
        given = as_call(None, tool.name, arguments).arguments
        return await tool.call(given) if tool.call else TOOL_GONE

    return FunctionTool(
        tool.name,
        tool.description,
        tool.parameters,
        _catching(invoke),
        strict_json_schema=False,
        needs_approval=tool.needs_approval or tool.call is None,
    )


def _catching(invoke: Invoke) -> Invoke:
    @wraps(invoke)  # the SDK picks the kind of context by the annotation
    async def attempt(context: ToolContext[Any], arguments: str) -> Any:
        try:
            return await invoke(context, arguments)
        except TRIPWIRES:
            raise
        except Exception as error:
            return tool_failure(error)

    return attempt
