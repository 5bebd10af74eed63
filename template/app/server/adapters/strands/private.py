"""Every private name of Strands that this adapter uses."""

from collections.abc import Iterator
from importlib import import_module
from inspect import getclosurevars
from types import SimpleNamespace
from typing import Any

from strands import Agent, ModelRetryStrategy
from strands.context_manager import ContextManager
from strands.memory import MemoryManager
from strands.multiagent import Swarm
from strands.multiagent.graph import Graph, GraphNode
from strands.vended_interventions.hitl import HumanInTheLoop

from ...core.private import require_private

PACKAGE = "strands-agents"


def _imported(module: str, name: str) -> Any:
    try:
        holder: Any = import_module(module)
    except ModuleNotFoundError:
        holder = SimpleNamespace(__name__=module)
    require_private(PACKAGE, (holder, name))
    return getattr(holder, name)


AgentAsTool = _imported("strands.agent._agent_as_tool", "_AgentAsTool")
event_loop = import_module("strands.event_loop.event_loop")
stdio_ask = _imported("strands.vended_interventions.hitl.hitl", "_create_stdio_ask")


def check() -> None:
    """Most are attributes of instances, so this makes one of each."""
    model: Any = SimpleNamespace(stateful=False)
    store: Any = SimpleNamespace(name="sample", writable=False, extraction=None)
    agent, member = Agent(model), Agent(model)
    node = GraphNode("sample", agent)
    require_private(
        PACKAGE,
        (agent, "_background_tasks _cancel_signal _checkpointing _concurrency _model_state"),
        (agent, "_default_structured_output_model _interrupt_state _intervention_registry"),
        (agent, "_middleware_registry _plugin_registry _retry_strategy _session_manager"),
        (agent, "_system_prompt_content"),
        (agent.hooks, "_registered_callbacks"),
        (ContextManager(), "_strategies"),
        (event_loop, "recurse_event_loop"),
        (agent.tool_registry, "_tool_providers"),
        (agent.as_tool(name="sample"), "_lock _preserve_context"),
        (
            Graph({"sample": node}, set(), {node}),
            "_interrupt_state _plugin_registry _resume_next_nodes",
        ),
        (Swarm([member]), "_interrupt_state _plugin_registry"),
        (HumanInTheLoop(), "_ask _classified_verdicts _classifier"),
        (MemoryManager([store], search_tool_config=False), "_stores"),
        (ModelRetryStrategy(), "_initial_delay _max_attempts"),
    )
    require_private(
        PACKAGE, (agent._plugin_registry, "_plugins"), (agent._middleware_registry, "_handlers")
    )


def callbacks_of(runner: Agent | Graph | Swarm) -> Iterator[tuple[type, Any]]:
    for event, entries in runner.hooks._registered_callbacks.items():
        yield from ((event, entry.callback) for entry in entries)


def middleware_of(agent: Agent) -> Iterator[tuple[Any, Any]]:
    """With its stage. Strands keeps one for the input or the output inside a wrapper."""
    for stage, entries in agent._middleware_registry._handlers.items():
        for entry in entries:
            inner = {} if entry.phase == "wrap" else getclosurevars(entry.handler).nonlocals
            yield stage, inner.get("handler", entry.handler)


def storage_of(archive: Any) -> Any:
    require_private(PACKAGE, (archive, "_base_storage"))
    return archive._base_storage
