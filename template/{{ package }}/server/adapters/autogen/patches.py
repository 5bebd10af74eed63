"""All that this adapter relies on beyond AutoGen's public interface, which has no hooks."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pkgutil import resolve_name
from types import SimpleNamespace
from typing import Any

from ...core.patches import Called, Patch, Private

PACKAGE = "autogen-agentchat"
AGENTS, TEAMS, TOOLS = "autogen_agentchat.agents", "autogen_agentchat.teams", "autogen_core.tools"
MANAGER = f"{TEAMS}._group_chat._base_group_chat_manager:BaseGroupChatManager"
CONTEXT = "autogen_core.model_context:ChatCompletionContext"
OPENAI, ANTHROPIC = "autogen_ext.models.openai", "autogen_ext.models.anthropic"
MCP = "autogen_ext.tools.mcp"
ANSWERING = "self messages cancellation_token"
MODEL_INFO = dict.fromkeys(
    ["family", "function_calling", "json_output", "structured_output", "vision"]
)
CLIENT = SimpleNamespace(model_info=MODEL_INFO)


def _patches(holder: str, **parameters: str) -> Iterator[Patch]:
    return (Patch(f"{holder}.{name}", each) for name, each in parameters.items())


def _agent(name: str = "sample") -> Any:
    return resolve_name(f"{AGENTS}:AssistantAgent")(name, CLIENT)


def _graph(kind: Any) -> Any:
    agent = _agent()
    return kind([agent], resolve_name(f"{TEAMS}:DiGraphBuilder")().add_node(agent).build())


def _swarm(kind: Any) -> Any:
    return kind([_agent()])


def _part(make: Callable[[Any], Any], member: str = "") -> Callable[[Any], object]:
    """A team makes its parts in coroutines, and this thread's event loop may be running."""

    def sample(kind: Any) -> object:
        from .agents import manager_of, seat_of

        work = seat_of(make(kind), member) if member else manager_of(make(kind))
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(asyncio.run, work).result()

    return sample


RELIED_ON: list[Private | Called] = [
    # hooks.py. Subclasses' own versions of these methods are wrapped too.
    *_patches(
        f"{AGENTS}:BaseChatAgent",
        __init__="self name description",
        run="self",
        run_stream="self",
    ),
    *_patches(
        f"{AGENTS}:AssistantAgent",
        on_messages=ANSWERING,
        on_messages_stream=ANSWERING,
        on_reset="self cancellation_token",
        save_state="self",
        load_state="self state",
    ),
    Patch(f"{AGENTS}:UserProxyAgent.on_messages_stream", ANSWERING),
    Patch(f"{AGENTS}:CodeExecutorAgent.on_messages_stream", ANSWERING),
    *_patches(
        f"{TEAMS}:BaseGroupChat",
        __init__="self name description participants group_chat_manager_name "
        "group_chat_manager_class",
        run_stream="self task",
        save_state="self",
        load_state="self state",
        reset="self",
    ),
    *_patches(
        "autogen_core.memory:ListMemory",
        __init__="self",
        add="self content",
        clear="self",
        query="self",
        update_context="self model_context",
    ),
    *_patches(
        CONTEXT,
        add_message="self message",
        get_messages="self",
        clear="self",
        save_state="self",
        load_state="self state",
    ),
    *_patches(  # in each subclass, also those that are defined later
        "autogen_core.models:ChatCompletionClient",
        create="self messages tools cancellation_token",
        create_stream="self messages tools cancellation_token",
    ),
    Patch(f"{TOOLS}:BaseTool.run_json", "self args cancellation_token"),
    Patch(f"{TOOLS}:FunctionTool.run", "self args cancellation_token"),
    *(
        Private(f"{AGENTS}:{kind}", "model_context")  # a property, which is replaced
        for kind in ("AssistantAgent", "CodeExecutorAgent", "SocietyOfMindAgent")
    ),
    # early.py
    Patch(f"{TEAMS}:MagenticOneGroupChat.__init__", "self participants model_client max_turns"),
    # Called, or replaced on a turn's own objects.
    Called(f"{TEAMS}:BaseGroupChat._init", "self runtime"),
    Called(f"{MANAGER}._apply_termination_condition", "self delta"),
    Called(f"{MANAGER}.select_speaker", "self thread"),
    Called(f"{MANAGER}.update_message_thread", "self messages"),
    Called("autogen_core:RoutedAgent.on_message", "self message ctx"),
    Called(f"{TOOLS}:StaticWorkbench._format_errors", "self error"),
    Private(f"{TEAMS}._group_chat._events", "GroupChatRequestPublish"),
    # Matched by name in the stored state.
    Private("autogen_agentchat.state", "MagenticOneOrchestratorState"),
    Private("autogen_core.models", "AssistantMessage FunctionExecutionResultMessage SystemMessage"),
    # Attributes.
    Private(
        f"{AGENTS}:AssistantAgent",
        "_handoff_tools _handoffs _max_tool_iterations _memory _model_client _model_context "
        "_output_content_type _system_messages _workbench",
        lambda _: _agent(),
    ),
    Private(f"{AGENTS}:UserProxyAgent", "_is_async", lambda kind: kind("sample")),
    Private(
        f"{AGENTS}:SocietyOfMindAgent",
        "_model_client _model_context",
        lambda kind: kind("sample", None, CLIENT),
    ),
    Private(
        f"{AGENTS}:CodeExecutorAgent",
        "_model_client _model_context",
        lambda kind: kind("sample", None, approval_func=print),
    ),
    Private("autogen_agentchat.tools:AgentTool", "_task_runner", lambda kind: kind(_agent())),
    Private(
        f"{TEAMS}:Swarm",
        "_embedded_runtime _group_chat_manager_topic_type _initialized _is_running _max_turns "
        "_message_factory _output_message_queue _participants _runtime _team_id "
        "_termination_condition",
        _swarm,
    ),
    Private(
        f"{TEAMS}:Swarm",
        "_active_speakers _current_speaker _message_thread _termination_condition",
        _part(_swarm),
    ),
    Private(f"{TEAMS}:Swarm", "_message_buffer", _part(_swarm, "sample")),
    Private(
        f"{TEAMS}:SelectorGroupChat",
        "_candidate_func _model_client _model_context _selector_func",
        lambda kind: kind([_agent(), _agent("other")], CLIENT),
    ),
    Private(f"{TEAMS}:GraphFlow", "_graph", _graph),
    Private(f"{TEAMS}:GraphFlow", "_triggered_activation_groups", _part(_graph)),
    Private(CONTEXT, "_messages", lambda _: _agent().model_context),
    Private("autogen_core.memory:ListMemory", "_contents", lambda kind: kind()),
    Private(f"{TOOLS}:FunctionTool", "_func", lambda kind: kind(_agent, "")),
    Private(f"{TOOLS}:StaticWorkbench", "_tool_overrides _tools", lambda kind: kind([])),
]
OPTIONAL: dict[str, list[Private | Called]] = {
    OPENAI: [
        Private(OPENAI, "BaseOpenAIChatCompletionClient"),  # matched by name
        Private(
            f"{OPENAI}:OpenAIChatCompletionClient",
            "_client _create_args _raw_config",  # early.py makes the first a property
            lambda kind: kind(model="gpt-4o", api_key="sample"),
        ),
    ],
    ANTHROPIC: [
        Patch("anthropic.resources:AsyncMessages.create", "self max_tokens messages model stream"),
        Private(
            f"{ANTHROPIC}:AnthropicChatCompletionClient",
            "_raw_config",
            lambda kind: kind(model="sample", api_key="sample", model_info=MODEL_INFO),
        ),
    ],
    MCP: [Patch(f"{MCP}:McpWorkbench._format_errors", "self error")],
}
"""By a module of autogen-ext that needs packages of its own. Checked if the owner imports it."""
