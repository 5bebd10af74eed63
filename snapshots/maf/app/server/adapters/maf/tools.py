"""Tools that the server adds to the agent's own."""

import copy
from collections.abc import Iterable
from typing import Any

from agent_framework import Agent, Content, FunctionTool, Message

from ..contract import ExternalTool
from ..tool_calls import as_call, result_text, unanswered


def tools_of(agent: Agent[Any]) -> list[Any]:
    connected = [tool for server in agent.mcp_tools for tool in server.functions]
    return [*agent.default_options["tools"], *connected]


def names_of(tools: Iterable[Any]) -> set[str]:
    return {getattr(tool, "name", "") for tool in tools}


def text_of(result: object) -> str:
    """Of what a tool gave, which the framework makes a list of contents."""
    if isinstance(result, list) and all(isinstance(each, Content) for each in result):
        return "\n".join(each.text for each in result if each.text)
    return result_text(result)


def function_tool(tool: ExternalTool) -> FunctionTool:
    """With no function, the framework stops at the call and leaves it to us."""

    async def invoke(**arguments: Any) -> str:
        assert tool.call
        return await tool.call(arguments)

    return FunctionTool(
        name=tool.name,
        description=tool.description,
        input_model=tool.parameters,
        func=invoke if tool.call else None,
        approval_mode="always_require" if tool.needs_approval else None,
    )


def gate(tools: list[Any], names: set[str]) -> None:
    """Make these wait for approval, in one run's own list. Other sessions share the originals."""
    for place, tool in enumerate(tools):
        if isinstance(tool, FunctionTool) and tool.name in names:
            tools[place] = copy.copy(tool)
            tools[place].approval_mode = "always_require"


class StandIn(FunctionTool):
    """Answers the call of a tool that does not exist. It is never offered to the model."""

    def __init__(self, name: str) -> None:
        async def missing(**_: Any) -> str:
            return f'Error: Requested function "{name}" not found.'

        super().__init__(name=name, input_model={"type": "object", "properties": {}}, func=missing)


def stand_ins(history: list[Message], known: set[str]) -> list[StandIn]:
    """For paused calls of unknown or removed tools, which would otherwise get no result."""
    calls = (
        as_call(c.call_id, c.name, None) if c.type == "function_call" else c.call_id or ""
        for message in history
        for c in message.contents
        if c.type in ("function_call", "function_result")
    )
    return [StandIn(name) for name in sorted({call.tool for call in unanswered(calls)} - known)]
