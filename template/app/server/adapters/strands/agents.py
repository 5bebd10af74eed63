"""Looks over the owner's agent at start-up, and refuses what a snapshot could not hold."""

import copy
from collections.abc import Callable, Iterator
from typing import Any, cast

from strands import Agent
from strands.agent._agent_as_tool import _AgentAsTool
from strands.models import Model

from app.server.adapters.inspection import fixed_history
from app.server.errors import StartupError


def helpers(agent: Agent, path: str = "") -> Iterator[tuple[str, _AgentAsTool]]:
    """The agents that are tools of this one, at any depth, each with a path of tool names."""
    for name, tool in agent.tool_registry.registry.items():
        if isinstance(tool, _AgentAsTool):
            yield f"{path}/{name}", tool
            yield from helpers(tool.agent, f"{path}/{name}")


def checked(build_agent: Callable[[], Any]) -> Agent:
    first, second = build_agent(), build_agent()
    if not isinstance(first, Agent):
        raise StartupError(
            "build_agent() must return an Agent: a Graph or Swarm keeps no conversation. "
            "Call one from a tool instead."
        )
    teams = [[agent, *(tool.agent for _, tool in helpers(agent))] for agent in (first, second)]
    for agent, twin in zip(*teams, strict=False):
        if problem := next(_problems(agent, twin), None):
            raise StartupError(f"The agent {agent.name!r} cannot be served. {problem}")
    return first


def _problems(agent: Agent, twin: Agent) -> Iterator[str]:
    twins = _holders(twin)
    for name, holder in _holders(agent).items():
        if holder is not None and holder is twins[name]:
            yield f"All sessions would share {name}. Create a new one inside build_agent()."
    if agent._session_manager:
        yield "Its session_manager would be a second history. Remove it: the server saves sessions."
    if agent.memory_manager:
        yield "All users would share its memory_manager. Use a tool keyed by current_turn().user."
    if agent._background_tasks or agent._checkpointing:
        yield "background_tasks and checkpointing leave work unfinished when a turn ends."
    if (archive := archive_of(agent)) and archive.is_durable:
        yield "Its context archive is outside the session. Remove `storage`: the server saves it."
    if agent.tool_registry._tool_providers != twin.tool_registry._tool_providers:
        yield "Its MCPClient would connect anew on each turn. Create it once, at module level."
    if problem := fixed_history(_config(agent.model).get("params")):
        yield problem
    if without_chaining(agent.model).stateful:
        yield "Its model keeps the history itself, where a failed turn cannot be undone."


def _holders(agent: Agent) -> dict[str, object]:
    archive = archive_of(agent)
    return {
        "this Agent": agent,
        "its list of messages": agent.messages,
        "its AgentState": agent.state,
        "its conversation_manager": agent.conversation_manager,
        "its context_manager": agent.context_manager,
        "its storage": archive._base_storage if archive else None,
    }


def archive_of(agent: Agent) -> Any:
    """Where a context manager puts what it takes out of the history."""
    return agent.context_manager.archive if agent.context_manager else None


def without_chaining(model: Model) -> Model:
    """A stateful Responses model that is sent its history, and still asks the provider to store."""
    config = _config(model)
    if not config.get("stateful"):
        return model
    params = config.get("params") or {}
    params = params | {"extra_body": {"store": True, **(params.get("extra_body") or {})}}
    twin: Any = copy.copy(model)
    twin.config = config | {"stateful": False, "params": params}
    return cast(Model, twin)


def _config(model: Model) -> dict[str, Any]:
    config = model.get_config()
    return config if isinstance(config, dict) else {}
