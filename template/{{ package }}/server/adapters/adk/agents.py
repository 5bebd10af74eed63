"""What the owner's agent is made of."""

from collections.abc import Iterator
from typing import Any

from google.adk.agents import LlmAgent
from google.adk.tools._node_tool import NodeTool
from google.adk.tools.agent_tool import AgentTool
from google.adk.workflow import BaseNode, Workflow
from google.adk.workflow._parallel_worker import _ParallelWorker

from ..inspection import walk


def members(root: BaseNode) -> Iterator[BaseNode]:
    """The node, its sub-agents and its steps."""
    return walk(root, children)


def participants(root: BaseNode) -> Iterator[BaseNode]:
    """All that write to the session: the members, and the workflows that they have as tools."""
    return walk(root, lambda node: children(node) + _nodes_as_tools(node))


def everyone(root: BaseNode) -> Iterator[BaseNode]:
    """The participants, and those inside an AgentTool."""
    return walk(root, lambda node: children(node) + _nodes_as_tools(node) + guests(node))


def children(node: BaseNode) -> list[BaseNode]:
    steps = node.graph.nodes if isinstance(node, Workflow) and node.graph else []
    worker = [node._node] if isinstance(node, _ParallelWorker) else []
    return [*getattr(node, "sub_agents", ()), *steps, *worker]


def tools_of(node: BaseNode) -> list[Any]:
    """Functions, tools and toolsets. A workflow's step may be a tool."""
    if isinstance(node, LlmAgent):
        return node.tools
    return [node.tool] if hasattr(node, "tool") else []


def guests(node: BaseNode) -> list[BaseNode]:
    """Those that run on a session of their own, unlike the sub-agents that tools stand for."""
    tools = (tool for tool in tools_of(node) if isinstance(tool, AgentTool))
    return [tool.agent for tool in tools if not _is_sub_agent(tool, node)]


def is_team(root: BaseNode) -> bool:
    """A single-turn sub-agent answers its caller, and not the user."""
    if isinstance(root, LlmAgent):
        return any(getattr(agent, "mode", None) != "single_turn" for agent in root.sub_agents)
    return bool(children(root))


def _nodes_as_tools(node: BaseNode) -> list[BaseNode]:
    return [tool.node for tool in tools_of(node) if isinstance(tool, NodeTool)]


def _is_sub_agent(tool: AgentTool, node: BaseNode) -> bool:
    # By name, since a workflow holds copies of its agents, whose tools point at the originals.
    delegated = getattr(tool.agent, "mode", None) in ("single_turn", "task")
    return delegated and any(child.name == tool.agent.name for child in children(node))
