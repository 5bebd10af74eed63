"""The agents and teams that an agent or a team is made of."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from strands import Agent
from strands.memory import MemoryManager
from strands.multiagent import Swarm
from strands.multiagent.graph import Graph

from .private import AgentAsTool

Team = Graph | Swarm
Runner = Agent | Graph | Swarm
ROOT = "/"


@dataclass(frozen=True)
class Member:
    runner: Runner
    path: str = ""
    """Of tool names and node ids. Its conversation is saved under this."""
    holder: Any = None
    """The tool or the node that runs it."""
    speaker: str | None = None
    is_helper: bool = False
    lasts: bool = True
    """Whether Strands keeps its conversation from one call to the next."""


def members(root: Runner, path: str = "") -> list[Member]:
    return list(_with_parts(Member(root, path)))


def _with_parts(member: Member) -> Iterator[Member]:
    yield member
    runner, path = member.runner, member.path
    if isinstance(runner, Agent):
        tool: Any
        for name, tool in runner.tool_registry.registry.items():
            if isinstance(tool, AgentAsTool):
                helper = Member(
                    tool.agent, f"{path}/{name}", tool, None, True, tool._preserve_context
                )
                yield from _with_parts(helper)
        return
    for name, node in runner.nodes.items():
        if isinstance(node.executor, Runner):
            lasts = isinstance(runner, Graph)
            yield from _with_parts(
                Member(node.executor, f"{path}/{name}", node, name, False, lasts)
            )


def archive_of(agent: Agent) -> Any:
    """Where a context manager puts what it takes out of the history."""
    return agent.context_manager.archive if agent.context_manager else None


def plugin_of(agent: Agent, kind: type) -> Any:
    plugins = agent._plugin_registry._plugins.values()
    return next((plugin for plugin in plugins if isinstance(plugin, kind)), None)


def memory_of(agent: Agent) -> Any:
    """Its MemoryManager, which may also have been given as a plugin."""
    return plugin_of(agent, MemoryManager)
