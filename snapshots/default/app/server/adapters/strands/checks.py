"""Refuses what a snapshot could not hold: at start-up, or else when a turn meets it."""

import logging
import re
from collections.abc import Callable, Iterator
from typing import Any

from strands import Agent
from strands.multiagent import Swarm
from strands.vended_memory_stores.file_memory_store import FileMemoryStore
from strands.vended_memory_stores.test_memory_store import TestMemoryStore
from strands.vended_plugins.context_offloader import ContextOffloader

from ...core.context import CURRENT, LOCAL_USER
from ...core.errors import StartupError
from ...core.memory import NO_MEMORY
from ..contract import Setup
from ..inspection import fixed_history
from . import sharing
from .defaults import ONLY_SAVE, config_of, without_chaining
from .members import (
    Runner,
    archive_of,
    managers_of,
    memory_of,
    plugin_of,
    remembering_plugins,
    session_manager_of,
)

logger = logging.getLogger(__name__)
SWARM_REMEMBERS = (
    "the agents of a Swarm are sent the session's earlier prompts and answers, which bare Strands "
    "forgets. For a task that needs none, start a new session"
)


class Sample:
    """What a trial call of `build_agent` made. `held` has the parts of the call before it."""

    def __init__(self, build: Callable[[], Any], setup: Setup, held: dict[str, Any]) -> None:
        self.members = sharing.build(build, has_user=False)
        if not held and any(isinstance(each.runner, Swarm) for each in self.members):
            logger.warning(SWARM_REMEMBERS)
        self.tool_names: set[str] = set()
        self.schemas: dict[str, dict[str, Any]] = {}
        for member in reversed(self.members):
            runner = member.runner
            name = f"agent {runner.name!r}" if isinstance(runner, Agent) else type(runner).__name__
            if problem := next(_problems(runner, setup, held.setdefault(member.path, {})), None):
                raise StartupError(f"The {name} cannot be served. {problem}")
            if isinstance(runner, Agent):
                self.tool_names.update(() if member.is_helper else runner.tool_names)
                for tool, spec in runner.tool_registry.get_all_tools_config().items():
                    self.schemas[tool] = dict(spec["inputSchema"]["json"])
            sharing.share(runner)  # a later call may return it, or a part of it, again


def _problems(runner: Runner, setup: Setup, earlier: dict[str, Any]) -> Iterator[str]:
    is_same, earlier["agent"] = earlier.get("agent") is runner, runner
    if (manager := session_manager_of(runner)) and (is_same or type(manager) not in ONLY_SAVE):
        yield "Its session_manager would be a second history. Remove it: the server saves sessions."
    if not isinstance(runner, Agent):
        return
    yield from problems_in_turn(runner, setup)
    if plugin_of(runner, ContextOffloader) not in (None, *remembering_plugins(runner)):
        yield 'Its ContextOffloader has a storage outside the session. Use context_manager="auto".'
    if runner._background_tasks:
        yield "A pause would lose its background_tasks. Remove it: tools run at once anyway."
    if runner.context_manager and runner.context_manager.archive_is_durable:
        yield "Its context archive is outside the session. Remove `storage`: the server saves it."
    if problem := fixed_history(config_of(runner.model).get("params")):
        yield problem
    if without_chaining(runner.model).stateful:
        yield "Its model keeps the history itself, where a failed turn cannot be undone."
    providers = runner.tool_registry._tool_providers
    if earlier.setdefault("providers", providers) != providers:
        yield "Its MCPClient would connect anew on each turn. Create it at module level."
    # Each turn has a copy of an agent that every build returns. Any other keeps the state it got.
    parts = {
        "AgentState": None if is_same else object.__getattribute__(runner, "state"),
        "storage": archive._base_storage if (archive := archive_of(runner)) else None,
    }
    for name, part in (managers_of(runner) | parts).items():
        if part is not None and part is earlier.get(name):
            yield f"All sessions would share its {name}. Create it and its agent in build_agent()."
        earlier[name] = part


def is_local(store: Any) -> bool:
    """Strands' memory stores for one machine, whose place the user's memory takes."""
    return isinstance(store, FileMemoryStore | TestMemoryStore) and store.writable


def problems_in_turn(agent: Agent, setup: Setup) -> Iterator[str]:
    for gate in agent._intervention_registry.handlers:
        policies = getattr(gate, "_policies", "temporal")
        if gate.name == "dogwood-authorization" and re.search(r"\b(temporal|within)\b", policies):
            yield (
                "Its Dogwood policy looks back at earlier calls, which can be neither saved nor "
                "kept apart. Use CedarAuthorization, with what happened kept in agent.state."
            )
    for store in manager._stores if (manager := memory_of(agent)) else ():
        if is_local(store):
            if not setup.memory:
                yield f"Its memory_manager writes to the store {store.name!r}. {NO_MEMORY}"
        elif store.writable and not getattr(store, "per_user", False):
            yield (
                f"All users would share the memory store {store.name!r}. Use a FileMemoryStore, "
                "which the extra `memory` keeps for each user. Or key the store by "
                "current_turn().user and set its `per_user = True`, or make it read-only."
            )
    turn = CURRENT.get(None)
    user = turn.user if turn and agent._session_manager and agent.messages else LOCAL_USER
    naming = rf"(?<![^\W_]){re.escape(user)}(?![^\W_])"
    if user != LOCAL_USER and not re.search(naming, agent.session_id):
        yield (
            "Its session_manager loaded a history whose id does not name the user. Put "
            "current_turn().user in that id, or remove the session_manager."
        )
