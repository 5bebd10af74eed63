"""Refuses what a snapshot could not hold: at start-up, or else when a turn meets it."""

import re
from collections.abc import Callable, Iterator
from contextvars import copy_context
from typing import Any

from strands import Agent
from strands.vended_memory_stores.file_memory_store import FileMemoryStore
from strands.vended_memory_stores.test_memory_store import TestMemoryStore
from strands.vended_plugins.context_offloader import ContextOffloader
from strands.vended_plugins.steering import SteeringHandler

from ...core.context import LOCAL_USER, current_turn
from ...core.errors import StartupError
from ...core.memory import NO_MEMORY
from ..contract import Setup
from ..inspection import fixed_history
from . import sharing
from .defaults import config_of, without_chaining
from .members import Runner, archive_of, memory_of, plugin_of

FOREIGN_HISTORY = (
    "Its session_manager loaded a history whose id does not name the user. Put "
    "current_turn().user in that id, or remove the session_manager."
)
TEMPORAL = (
    "Its Dogwood policy looks back at earlier calls, and that history can be neither saved nor "
    "kept for each session. Use CedarAuthorization, with what happened kept in agent.state."
)


class Sample:
    """What one call of `build_agent` made."""

    def __init__(self, build_agent: Callable[[], Any], setup: Setup) -> None:
        self.members = sharing.build(build_agent, has_user=False)
        if not self.members:
            raise StartupError("build_agent() must return an Agent, a Graph or a Swarm.")
        self.tool_names: set[str] = set()
        self.schemas: dict[str, dict[str, Any]] = {}
        self.holdings: dict[str, dict[str, Any]] = {}
        for member in reversed(self.members):
            if problem := next(_problems(member.runner, setup), None):
                raise _refusal(member.runner, problem)
            if isinstance(agent := member.runner, Agent):
                self.holdings[member.path] = _holdings(agent)
                self.tool_names.update(() if member.is_helper else agent.tool_names)
                for name, spec in agent.tool_registry.get_all_tools_config().items():
                    self.schemas[name] = dict(spec["inputSchema"]["json"])
            sharing.share(member.runner)  # a later call may return it, or a part of it, again


def checked(build_agent: Callable[[], Any], setup: Setup) -> Sample:
    first, second = (copy_context().run(Sample, build_agent, setup) for _ in range(2))
    for member in first.members:
        ours, theirs = (sample.holdings.get(member.path) for sample in (first, second))
        if not (ours and theirs):
            continue
        if ours.pop("providers") != theirs["providers"]:
            problem = "Its MCPClient would connect anew on each turn. Create it at module level."
            raise _refusal(member.runner, problem)
        for name, held in ours.items():
            if held is not None and held is theirs[name]:
                problem = f"All sessions would share its {name}. Create the agent and its {name}"
                raise _refusal(member.runner, f"{problem} inside build_agent().")
    return first


def is_local(store: Any) -> bool:
    """Strands' memory stores for one machine, whose place the user's memory takes."""
    return isinstance(store, FileMemoryStore | TestMemoryStore) and store.writable


def problems_in_turn(agent: Runner, setup: Setup) -> Iterator[str]:
    if not isinstance(agent, Agent):
        return
    yield from _with_stores(agent, setup)
    if agent._session_manager and agent.messages and (user := current_turn().user) != LOCAL_USER:
        is_named = re.search(rf"(?<![^\W_]){re.escape(user)}(?![^\W_])", agent.session_id)
        yield from () if is_named else [FOREIGN_HISTORY]


def _with_stores(agent: Agent, setup: Setup) -> Iterator[str]:
    for gate in agent._intervention_registry.handlers:
        policies = getattr(gate, "_policies", "temporal")
        if gate.name == "dogwood-authorization" and re.search(r"\b(temporal|within)\b", policies):
            yield TEMPORAL
    manager = memory_of(agent)
    for store in manager._stores if manager else ():
        if is_local(store):
            if not setup.memory:
                yield f"Its memory_manager writes to the store {store.name!r}. {NO_MEMORY}"
        elif store.writable and not getattr(store, "per_user", False):
            yield (
                f"All users would share the memory store {store.name!r}. Use a FileMemoryStore, "
                "which the extra `memory` keeps for each user. Or key the store by "
                "current_turn().user and set its `per_user = True`, or make it read-only."
            )


def _problems(runner: Runner, setup: Setup) -> Iterator[str]:
    if runner._session_manager if isinstance(runner, Agent) else runner.session_manager:
        yield "Its session_manager would be a second history. Remove it: the server saves sessions."
    if not isinstance(runner, Agent):
        return
    yield from _with_stores(runner, setup)
    if plugin_of(runner, ContextOffloader):
        yield 'Its ContextOffloader keeps results outside the session. Use context_manager="auto".'
    if runner._background_tasks:
        yield "A pause would lose its background_tasks. Remove it: tools run at once anyway."
    if (archive := archive_of(runner)) and archive.is_durable:
        yield "Its context archive is outside the session. Remove `storage`: the server saves it."
    if problem := fixed_history(config_of(runner.model).get("params")):
        yield problem
    if without_chaining(runner.model).stateful:
        yield "Its model keeps the history itself, where a failed turn cannot be undone."


def _holdings(agent: Agent) -> dict[str, Any]:
    archive = archive_of(agent)
    return {
        "providers": agent.tool_registry._tool_providers,
        "AgentState": agent.state,
        "context_manager": agent.context_manager,
        "memory_manager": agent.memory_manager,
        "SteeringHandler": plugin_of(agent, SteeringHandler),
        "storage": archive._base_storage if archive else None,
    }


def _refusal(runner: Runner, problem: str) -> StartupError:
    name = f"agent {runner.name!r}" if isinstance(runner, Agent) else type(runner).__name__
    return StartupError(f"The {name} cannot be served. {problem}")
