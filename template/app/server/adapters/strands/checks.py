"""Looks over the owner's agent at start-up, and refuses what a snapshot could not hold."""

from collections.abc import Callable, Iterator
from contextvars import copy_context
from typing import Any

from strands import Agent
from strands.vended_memory_stores.file_memory_store import FileMemoryStore
from strands.vended_memory_stores.test_memory_store import TestMemoryStore
from strands.vended_plugins.context_offloader import ContextOffloader
from strands.vended_plugins.steering import SteeringHandler

from ...core.errors import StartupError
from ...core.memory import NO_MEMORY
from ..contract import Setup
from ..inspection import fixed_history
from . import guests, shared
from .defaults import config_of, without_chaining
from .members import Runner, archive_of, members, memory_of, plugin_of
from .origins import begin_turn
from .private import storage_of

SECOND_HISTORY = (
    "Its session_manager would be a second history. Remove it: the server saves sessions."
)


class Sample:
    """What one call of `build_agent` made."""

    def __init__(self, build_agent: Callable[[], Any], setup: Setup) -> None:
        if not isinstance(root := guests.build(build_agent, begin_turn()), Runner):
            raise StartupError("build_agent() must return an Agent, a Graph or a Swarm.")
        self.members = members(root)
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
        for member in self.members:  # any that a later call returns again
            shared.share(member)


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


def memory_problems(agent: Agent, setup: Setup) -> Iterator[str]:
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
    if not isinstance(runner, Agent):
        if runner.session_manager:
            yield SECOND_HISTORY
        return
    if runner._session_manager:
        yield SECOND_HISTORY
    yield from memory_problems(runner, setup)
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
        "storage": storage_of(archive) if archive else None,
    }


def _refusal(runner: Runner, problem: str) -> StartupError:
    name = f"agent {runner.name!r}" if isinstance(runner, Agent) else type(runner).__name__
    return StartupError(f"The {name} cannot be served. {problem}")
