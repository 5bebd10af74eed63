"""Puts the server's check before each tool, and adds the turn's own tools."""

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

from ..contract import ExternalTool, refuse_name_clash
from ..tool_calls import TOOL_GONE, as_call
from ..tool_errors import tool_failure
from . import built_in, private, roles
from .items import running_call
from .scope import SCOPE
from .team import Team

Invoke = Callable[[ToolContext[Any], str], Awaitable[Any]]
TRIPWIRES = (
    InputGuardrailTripwireTriggered,
    OutputGuardrailTripwireTriggered,
    ToolInputGuardrailTripwireTriggered,
    ToolOutputGuardrailTripwireTriggered,
)


def equip_team(team: Team) -> None:
    for agent in team.agents.values():
        equip(agent, team.speaks(agent))
    for tool in team.function_tools():
        if not (private.handles_failures(tool) or hasattr(tool.on_invoke_tool, "is_catching")):
            tool.on_invoke_tool = _catching(tool.on_invoke_tool)


def equip(agent: Agent, speaks: bool = False) -> None:
    """A clone with more tools would not do: handoffs lead to the originals."""

    async def get_all_tools(run_context: Any) -> list[Tool]:
        built_in.equip(agent.tools)
        tools = await type(agent).get_all_tools(agent, run_context)
        if speaks and (scope := SCOPE.get()) and scope.speaks(agent):
            added = scope.run.tools
            refuse_name_clash(added, {t.name for t in tools})  # MCP names are known only now
            tools = [*tools, *map(_function_tool, added)]
        for tool in tools:
            if isinstance(tool, FunctionTool) and not is_checked(tool):
                tool.tool_input_guardrails = [*(tool.tool_input_guardrails or ()), CHECK]
        return roles.gated(tools)

    if speaks or "get_all_tools" not in vars(agent):
        agent.get_all_tools = get_all_tools  # type: ignore[method-assign]


def is_checked(tool: Tool) -> bool:
    if isinstance(tool, FunctionTool):
        return CHECK in (tool.tool_input_guardrails or ())
    return built_in.is_checked(tool)


def describe_failure(failure: ToolErrorFormatterArgs[Any]) -> str | None:
    return tool_failure(failure.error) if failure.error else None


def _check(data: ToolInputGuardrailData) -> ToolGuardrailFunctionOutput:
    if (scope := SCOPE.get()) and (
        result := scope.objection(running_call(data.context))
    ) is not None:
        return ToolGuardrailFunctionOutput.reject_content(result)
    return ToolGuardrailFunctionOutput.allow()


CHECK = ToolInputGuardrail[Any](_check, "server")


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
            if not SCOPE.get():  # the owner's own code runs the agent
                raise
            return tool_failure(error)

    vars(attempt)["is_catching"] = True
    return attempt
