"""Reads what the SDK keeps private. patches.py lists the names."""

import inspect
from typing import Any

from agents import Agent, FunctionTool, Handoff, Tool, ToolCallOutputItem
from agents.run_internal import items


def without_stranded_calls(history: list[Any]) -> list[Any]:
    """As the SDK reads a session: a handoff's filter may have taken a call's result."""
    return items.drop_orphan_function_calls(history)


def as_input(raw_item: Any) -> Any:
    """A saved item of any type, less the fields that only a response may have."""
    return ToolCallOutputItem(Agent("sample"), raw_item, output=None).to_input_item()


def handoff_target(way: Handoff[Any, Any]) -> Any:
    """None unless `handoff()` made it."""
    return way._agent_ref and way._agent_ref()


def helper_of(tool: Tool) -> Any:
    """The agent behind a tool that `as_tool()` made, else None."""
    return tool._agent_instance if isinstance(tool, FunctionTool) else None


def helper_options(tool: Any) -> dict[str, Any]:
    """What was given to `as_tool()`."""
    options = dict(inspect.getclosurevars(inspect.unwrap(code_of(tool))).nonlocals)
    if resolve := options.get("resolve_run_config"):
        options["run_config"] = resolve(None)
    return options


def handles_failures(tool: FunctionTool) -> bool:
    """Whether one of the SDK's own factories made the tool, and gave it a failure policy."""
    return hasattr(tool.on_invoke_tool, "__agents_bind_function_tool__")


def code_of(tool: FunctionTool) -> Any:
    invoker: Any = tool.on_invoke_tool
    return invoker._invoke_tool_impl if handles_failures(tool) else invoker
