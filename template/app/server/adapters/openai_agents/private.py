"""Every name of the SDK's that the server uses and that is not public."""

import inspect
from typing import Any

from agents import Agent, FunctionTool, Handoff, Runner, Tool, ToolCallOutputItem, handoff, run
from agents.run_internal import items

from ...core.private import require_private


def check() -> None:
    sample = Agent("sample")
    tool = sample.as_tool(None, None)
    require_private(
        "openai-agents",
        (run, "AgentRunner set_default_agent_runner DEFAULT_MAX_TURNS"),
        (items, "drop_orphan_function_calls"),
        (handoff(sample), "_agent_ref"),
        (tool, "_agent_instance"),
        (tool.on_invoke_tool, "_invoke_tool_impl __agents_bind_function_tool__"),
    )
    options = type("as_tool", (), helper_options(tool))
    require_private(
        "openai-agents", (options, "conversation_id previous_response_id run_config hooks")
    )


def set_default_max_turns(default: int) -> None:
    """`as_tool()` reads the module's, and `Runner`'s methods have it in their signatures."""
    old = run.DEFAULT_MAX_TURNS
    vars(run)["DEFAULT_MAX_TURNS"] = default
    for name in ("run", "run_sync", "run_streamed"):
        method = getattr(Runner, name).__func__
        if "max_turns" in (method.__kwdefaults__ or ()):
            method.__kwdefaults__["max_turns"] = default
        else:
            method.__defaults__ = tuple(default if d is old else d for d in method.__defaults__)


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
