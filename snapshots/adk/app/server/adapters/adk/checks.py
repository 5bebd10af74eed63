"""Agents that cannot be served, and are refused at start-up."""

from typing import Any

from google.adk.agents import LlmAgent
from google.adk.sessions import State
from google.adk.tools.load_memory_tool import LoadMemoryTool
from google.adk.tools.preload_memory_tool import PreloadMemoryTool
from google.adk.workflow import BaseNode, FunctionNode

from ...core.errors import StartupError
from ...core.memory import NO_MEMORY
from ..approvers import Approvers
from ..inspection import fixed_history
from .agents import everyone, guests, participants, tools_of
from .services import NO_APP_STATE

# By class name, since importing these needs packages that may not be installed.
KEEP_OWN_HISTORY = {"LangGraphAgent", "ManagedAgent", "RemoteA2aAgent"}
CAN_BE_GATED = {"FunctionTool", "McpTool", "McpToolset"}


def cannot_resume(node: BaseNode) -> str | None:
    """Why the agent must not pause, if it is in a group that a single-turn helper transfers to."""
    group = None
    while parent := getattr(node, "parent_agent", None):
        if not isinstance(parent, LlmAgent):
            group = parent
        elif group and parent.mode == "single_turn" and parent.parent_agent:
            return f"ADK cannot resume {group.name} below the single-turn agent {parent.name}"
        node = parent
    return None


def refuse_unsupported(root: BaseNode, has_memory: bool) -> None:
    for node in participants(root):
        for kind in KEEP_OWN_HISTORY & _classes(node):
            raise StartupError(
                f"The {kind} {node.name} keeps its history outside the session, where a failed "
                "turn cannot be undone. Give it to an agent as a tool: AgentTool(agent)."
            )
        _refuse_approvals(node, cannot_resume(node))
        for guest in guests(node):
            for inner in everyone(guest):
                _refuse_approvals(inner, f"ADK cannot pause inside the AgentTool {guest.name}")
    for node in everyone(root):
        request = getattr(getattr(node, "model", None), "extra_request_args", {})
        if problem := fixed_history(request):
            raise StartupError(f"{node.name} cannot be served. {problem}")
        key = getattr(node, "output_key", None) or ""
        if key.startswith(State.APP_PREFIX):
            raise StartupError(f"{node.name} has the output_key {key}. {NO_APP_STATE}")
        if key.startswith(State.USER_PREFIX) and not has_memory:
            raise StartupError(f"{node.name} has the output_key {key}. {NO_MEMORY}")
        for tool in tools_of(node):
            if isinstance(tool, LoadMemoryTool | PreloadMemoryTool) and not has_memory:
                raise StartupError(f"{node.name} has the tool {tool.name}. {NO_MEMORY}")


def ungated(node: BaseNode, approvers: Approvers) -> str | None:
    """No plugin sees a workflow's function, so only ADK can stop before one."""
    is_named = isinstance(node, FunctionNode) and node.name in approvers.rules
    if is_named and getattr(node, "require_confirmation", None) is not True:
        return f"approvers names the step {node.name}. Give it require_confirmation=True."
    return None


def refuse_ungated(root: BaseNode, approvers: Approvers) -> None:
    for node in everyone(root):
        if problem := ungated(node, approvers):
            raise StartupError(problem)


def _refuse_approvals(node: BaseNode, reason: str | None) -> None:
    if reason and any(map(_is_gated, tools_of(node))):
        raise StartupError(
            f"A tool of {node.name} needs approval, but {reason}. Make that helper one of "
            'its caller\'s sub_agents, with mode="task".'
        )


def _is_gated(tool: Any) -> bool:
    """ADK's public check needs a call."""
    return bool(CAN_BE_GATED & _classes(tool) and tool._require_confirmation)


def _classes(thing: object) -> set[str]:
    return {kind.__name__ for kind in type(thing).__mro__}
