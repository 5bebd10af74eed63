"""Everything of the SDK's that the adapter replaces, or uses though it is not public."""

import inspect
from importlib.metadata import version
from types import SimpleNamespace
from typing import Any

from ...core.patches import Called, Patch, Private

PACKAGE = "openai-agents"
MODEL_PARAMETERS = (
    "self system_instructions input model_settings tools output_schema handoffs tracing "
    "previous_response_id conversation_id prompt"
)


def _helper(agent: Any) -> Any:
    return agent("sample").as_tool(None, None)


def _helper_options(agent: Any) -> Any:
    code = inspect.unwrap(_helper(agent).on_invoke_tool._invoke_tool_impl)
    return SimpleNamespace(**inspect.getclosurevars(code).nonlocals)


def _handoff(agents: Any) -> Any:
    return agents.handoff(agents.Agent("sample"))


RELIED_ON: list[Private | Called] = [
    # model_calls.py, in every subclass
    Patch("agents:Model.get_response", MODEL_PARAMETERS),
    Patch("agents:Model.stream_response", MODEL_PARAMETERS),
    Patch("openai.resources.responses:AsyncResponses.compact", "self model"),
    # tool_calls.py, on each agent
    Patch("agents:Agent.get_all_tools", "self run_context"),
    # sharing.py, on each session that exists at start-up
    Patch("agents:Session.get_items", "self limit"),
    Patch("agents:Session.add_items", "self items"),
    Patch("agents:Session.pop_item", "self"),
    Patch("agents:Session.clear_session", "self"),
    # runner.py
    Called("agents.run:get_default_agent_runner", ""),
    Called("agents.run:set_default_agent_runner", "runner"),
    Called("agents.run:AgentRunner.run", "self starting_agent input"),
    Called("agents.run:AgentRunner.run_sync", "self starting_agent input"),
    Called("agents.run:AgentRunner.run_streamed", "self starting_agent input"),
    # limits.py, which replaces the default of `max_turns`
    Private("agents.run", "DEFAULT_MAX_TURNS"),
    Patch("agents:Runner.run", "starting_agent input max_turns"),
    Patch("agents:Runner.run_sync", "starting_agent input max_turns"),
    Patch("agents:Runner.run_streamed", "starting_agent input context max_turns"),
    # private.py
    Called("agents.run_internal.items:drop_orphan_function_calls", "items"),
    Private("agents", "_agent_ref", _handoff),
    Private("agents:Agent", "_agent_instance", _helper),
    Private(
        "agents:Agent",
        "_invoke_tool_impl __agents_bind_function_tool__",
        lambda agent: _helper(agent).on_invoke_tool,
    ),
    Private(
        "agents:Agent",
        "conversation_id previous_response_id resolve_run_config hooks",
        _helper_options,
    ),
]
if not version(PACKAGE).startswith(("0.28.", "0.29.")):  # adapter.py; these have no checkpoints
    RELIED_ON.append(Private("agents:RunResultStreaming", "checkpoint_reason"))
