"""What the owner's agent is made of, and which parts of it cannot be served."""

from collections.abc import Iterator
from typing import Any

from google.adk.agents import LlmAgent
from google.adk.sessions import State
from google.adk.tools.agent_tool import AgentTool
from google.adk.tools.load_memory_tool import LoadMemoryTool
from google.adk.tools.preload_memory_tool import PreloadMemoryTool
from google.adk.workflow import BaseNode, Workflow

from ...core.errors import StartupError
from ...core.memory import NO_MEMORY
from ..inspection import fixed_history, walk
from . import private
from .services import NO_APP_STATE

# By class name, since importing these needs packages that may not be installed.
KEEP_OWN_HISTORY = {"LangGraphAgent", "ManagedAgent", "RemoteA2aAgent"}


def members(root: BaseNode) -> Iterator[BaseNode]:
    """The node, its sub-agents and its steps."""
    return walk(root, children)


def participants(root: BaseNode) -> Iterator[BaseNode]:
    """All that write to the session: the members, and the workflows that they have as tools."""
    return walk(root, lambda node: children(node) + _nodes_as_tools(node))


def everyone(root: BaseNode) -> Iterator[BaseNode]:
    """The participants, and those inside an AgentTool."""
    return walk(root, lambda node: children(node) + _nodes_as_tools(node) + _guests(node))


def children(node: BaseNode) -> list[BaseNode]:
    steps = node.graph.nodes if isinstance(node, Workflow) and node.graph else []
    return [*getattr(node, "sub_agents", ()), *steps, *private.worker_of(node)]


def tools_of(node: BaseNode) -> list[Any]:
    """Functions, tools and toolsets. A workflow's step may be a tool."""
    if isinstance(node, LlmAgent):
        return node.tools
    return [node.tool] if hasattr(node, "tool") else []


def agent_tools(node: BaseNode) -> list[AgentTool]:
    """Those that run on a session of their own, unlike the tools that stand for sub-agents."""
    tools = (tool for tool in tools_of(node) if isinstance(tool, AgentTool))
    return [tool for tool in tools if not _is_sub_agent(tool, node)]


def is_team(root: BaseNode) -> bool:
    """A single-turn sub-agent answers its caller, and not the user."""
    if isinstance(root, LlmAgent):
        return any(getattr(agent, "mode", None) != "single_turn" for agent in root.sub_agents)
    return bool(children(root))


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
        for kind in KEEP_OWN_HISTORY.intersection(each.__name__ for each in type(node).__mro__):
            raise StartupError(
                f"The {kind} {node.name} keeps its history outside the session, where a failed "
                "turn cannot be undone. Give it to an agent as a tool: AgentTool(agent)."
            )
        _refuse_approvals(node, cannot_resume(node))
        for guest in _guests(node):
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


def _refuse_approvals(node: BaseNode, reason: str | None) -> None:
    if reason and any(map(private.is_gated, tools_of(node))):
        raise StartupError(
            f"A tool of {node.name} needs approval, but {reason}. Make that helper one of "
            'its caller\'s sub_agents, with mode="task".'
        )


def _nodes_as_tools(node: BaseNode) -> list[BaseNode]:
    return [tool.node for tool in tools_of(node) if isinstance(tool, private.node_tool.NodeTool)]


def _guests(node: BaseNode) -> list[BaseNode]:
    return [tool.agent for tool in agent_tools(node)]


def _is_sub_agent(tool: AgentTool, node: BaseNode) -> bool:
    # By name, since a workflow holds copies of its agents, whose tools point at the originals.
    delegated = getattr(tool.agent, "mode", None) in ("single_turn", "task")
    return delegated and any(child.name == tool.agent.name for child in children(node))
