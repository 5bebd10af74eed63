"""The agents and teams that an agent or a team is made of."""

from dataclasses import dataclass
from typing import Any

from strands import Agent
from strands.agent._agent_as_tool import _AgentAsTool
from strands.memory import MemoryManager
from strands.multiagent import Swarm
from strands.multiagent.graph import Graph
from strands.vended_plugins.context_offloader import ContextOffloader, InMemoryStorage
from strands.vended_plugins.steering import SteeringHandler

Team = Graph | Swarm
Runner = Agent | Graph | Swarm
ROOT = "/"


@dataclass(frozen=True)
class Member:
    runner: Runner
    path: str = ""
    """Of tool names and node ids. Its conversation is saved under this."""
    speaker: str | None = None
    is_helper: bool = False
    lasts: bool = True
    """Whether Strands keeps its conversation from one call to the next."""


def members(runner: Runner, path: str = "", **role: Any) -> list[Member]:
    """Top first."""
    found = [Member(runner, path, **role)]
    if isinstance(runner, Agent):
        for name, tool in helper_tools(runner).items():
            lasts = tool._preserve_context
            found += members(tool.agent, f"{path}/{name}", is_helper=True, lasts=lasts)
        return found
    for name, node in runner.nodes.items():
        if isinstance(node.executor, Runner):
            lasts = isinstance(runner, Graph)
            found += members(node.executor, f"{path}/{name}", speaker=name, lasts=lasts)
    return found


def helper_tools(agent: Agent) -> dict[str, Any]:
    tools = agent.tool_registry.registry
    return {name: tool for name, tool in tools.items() if isinstance(tool, _AgentAsTool)}


def archive_of(agent: Agent) -> Any:
    """Where a context manager puts what it takes out of the history."""
    return agent.context_manager.archive if agent.context_manager else None


def plugin_of(agent: Agent, kind: type) -> Any:
    plugins = agent._plugin_registry._plugins.values()
    return next((plugin for plugin in plugins if isinstance(plugin, kind)), None)


def memory_of(agent: Agent) -> Any:
    """Its MemoryManager, which may also have been given as a plugin."""
    return plugin_of(agent, MemoryManager)


def remembering_plugins(agent: Agent) -> list[Any]:
    """Those whose memory is saved with the session."""
    return [
        plugin
        for plugin in agent._plugin_registry._plugins.values()
        if isinstance(plugin, SteeringHandler)
        or (isinstance(plugin, ContextOffloader) and type(plugin._storage) is InMemoryStorage)
    ]


def session_manager_of(runner: Runner) -> Any:
    return runner._session_manager if isinstance(runner, Agent) else runner.session_manager


def managers_of(runner: Runner) -> dict[str, Any]:
    """The parts that hold a user's words, and cannot be copied for each turn."""
    if not isinstance(runner, Agent):
        return {}
    found = {
        "context_manager": runner.context_manager,
        "memory_manager": memory_of(runner),
        "session_manager": runner._session_manager,
    }
    return {name: part for name, part in found.items() if part}
