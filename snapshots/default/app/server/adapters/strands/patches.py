"""Everything in Strands that this adapter replaces, or uses though it is private."""

import sys
from pkgutil import resolve_name
from types import SimpleNamespace
from typing import Any

from ...core.patches import Called, Patch, Private

PACKAGE = "strands-agents"
AGENT, SWARM, GRAPH = "strands:Agent", "strands.multiagent:Swarm", "strands.multiagent.graph:Graph"
OFFLOADING = "strands.vended_plugins.context_offloader"
STORE = SimpleNamespace(name="sample", writable=False, extraction=None)


def _agent(_: Any = None) -> Any:
    return resolve_name(AGENT)(SimpleNamespace(stateful=False))


def _graph(kind: Any) -> Any:
    node = resolve_name(f"{GRAPH}Node")("sample", _agent())
    return kind({"sample": node}, set(), {node})


RELIED_ON: list[Private | Called] = [
    Patch(f"{AGENT}.__init__", "self"),
    Patch(f"{SWARM}.__init__", "self nodes"),
    Patch(f"{GRAPH}.__init__", "self nodes edges entry_points"),
    *(
        Patch(f"{kind}.{method}", "self prompt" if kind == AGENT else "self task")
        for kind in (AGENT, SWARM, GRAPH)
        for method in ("__call__", "stream_async")
    ),
    Patch(
        "strands.vended_plugins.steering:LLMSteeringHandler.steer_before_tool",
        "self agent tool_use",
    ),
    # In each subclass, also those that are defined later.
    Patch("strands.models:Model.stream", "self messages"),
    Patch("strands.models:Model.structured_output", "self output_model prompt"),
    Patch(
        "strands.event_loop.event_loop:recurse_event_loop",
        "agent invocation_state structured_output_context",
    ),
    Called("strands.vended_interventions.hitl.hitl:_create_stdio_ask", "include_trust"),
    Private(
        AGENT,
        "_background_tasks _cancel_signal _checkpointing _concurrency _model_state "
        "_default_structured_output_model _interrupt_state _intervention_registry _retry_strategy "
        "_session_manager _system_prompt_content",
        _agent,
    ),
    Private(AGENT, "_registered_callbacks", lambda _: _agent().hooks),
    Private(AGENT, "_tool_providers", lambda _: _agent().tool_registry),
    Private(AGENT, "_plugins", lambda _: _agent()._plugin_registry),
    Private(AGENT, "_handlers", lambda _: _agent()._middleware_registry),
    Private(GRAPH, "_interrupt_state _plugin_registry _resume_next_nodes", _graph),
    Private(SWARM, "_interrupt_state _plugin_registry", lambda kind: kind([_agent()])),
    Private(
        "strands.agent._agent_as_tool:_AgentAsTool",
        "_lock _preserve_context",
        lambda _: _agent().as_tool(name="sample"),
    ),
    Private(
        "strands._context_manager.archive:Archive", "_base_storage", lambda k: k(None, "a", "a")
    ),
    Private(f"{OFFLOADING}:ContextOffloader", "_storage", lambda kind: kind()),
    Private(f"{OFFLOADING}:InMemoryStorage", "_counter _evict_after_turns _store", lambda k: k()),
    Private("strands.context_manager:ContextManager", "_strategies", lambda kind: kind()),
    Private("strands.memory:MemoryManager", "_stores", lambda k: k([STORE], False)),
    Private("strands:ModelRetryStrategy", "_initial_delay _max_attempts", lambda kind: kind()),
    Private(
        "strands.vended_interventions.hitl:HumanInTheLoop",
        "_ask _classified_verdicts|_classified_tool_use_ids",
        lambda kind: kind(),
    ),
]
# These need packages of their own, and are loaded only if the owner uses them.
if "strands.models.anthropic" in sys.modules:
    PARAMETERS = "self messages tool_specs system_prompt system_prompt_content instructions"
    RELIED_ON.append(Patch("strands.models.anthropic:AnthropicModel._compact", PARAMETERS))
if "strands.vended_interventions.cedar" in sys.modules:
    PERMIT = "permit(principal, action, resource);"
    CEDAR = "strands.vended_interventions.cedar:CedarAuthorization"
    RELIED_ON.append(Private(CEDAR, "_call_counts", lambda kind: kind(policies=PERMIT)))
