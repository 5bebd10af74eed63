"""Tools that the server adds to the agent's own."""

from collections.abc import Iterable
from typing import Any

from agent_framework import Agent, FunctionTool, Message

from app.server.adapters.contract import ExternalTool


def tool_names(agent: Agent[Any], more: Iterable[Any] = ()) -> set[str]:
    tools = [*agent.default_options["tools"], *more]
    tools += [tool for server in agent.mcp_tools for tool in server.functions]
    return {getattr(tool, "name", "") for tool in tools}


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
    )


def stand_ins(history: list[Message], known: set[str]) -> list[FunctionTool]:
    """For tools removed while their calls were paused, which would otherwise get no result."""

    async def removed(_: dict[str, Any]) -> str:
        return "Error: this tool no longer exists."

    unanswered: dict[str | None, str] = {}
    for content in (content for message in history for content in message.contents):
        if content.type == "function_call":
            unanswered[content.call_id] = content.name or ""
        elif content.type == "function_result":
            unanswered.pop(content.call_id, None)
    schema = {"type": "object", "properties": {}}
    missing = sorted({*unanswered.values()} - known)
    return [function_tool(ExternalTool(name, "Do not use.", schema, removed)) for name in missing]
