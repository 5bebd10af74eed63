"""Every private name that this package uses. AutoGen has no hooks, and no way to look inside."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from typing import Any

from autogen_agentchat import teams
from autogen_agentchat.agents import AssistantAgent, SocietyOfMindAgent, UserProxyAgent
from autogen_agentchat.tools import AgentTool
from autogen_core import AgentId
from autogen_core.memory import ListMemory
from autogen_core.tools import FunctionTool, StaticWorkbench

from ...core.private import require_private

PACKAGE: Any = teams
CHAT = "autogen-agentchat"
ASSISTANT = (
    "_handoff_tools _handoffs _max_tool_iterations _memory _model_client _model_context "
    "_output_content_type _reflect_on_tool_use _system_messages _workbench"
)
TEAM = (
    "_embedded_runtime _group_chat_manager_topic_type _init _initialized _is_running "
    "_max_turns _message_factory _output_message_queue _participants _runtime _team_id "
    "_termination_condition"
)
MANAGER = "_active_speakers _apply_termination_condition _message_thread _termination_condition"


def check() -> None:
    # A team makes its parts in coroutines, and this thread's event loop may be running.
    with ThreadPoolExecutor(1) as thread:
        thread.submit(asyncio.run, _check_samples()).result()


def check_client(client: Any) -> None:
    if is_openai(client):
        require_private("autogen-ext", (client, "_client _create_args _raw_config"))


def check_mcp(workbench: type) -> None:
    require_private("autogen-ext", (workbench, "_format_errors"))


def is_openai(client: Any) -> bool:
    return any(kind.__name__ == "BaseOpenAIChatCompletionClient" for kind in type(client).__mro__)


async def manager(team: Any) -> Any:
    if not team._initialized:
        await team._init(team._runtime)
    address = AgentId(team._group_chat_manager_topic_type, team._team_id)
    return await team._runtime.try_get_underlying_agent_instance(address, object)


async def container(team: Any, member: str) -> Any:
    """What stands for a member in the team's runtime. Its id is also its topic."""
    await manager(team)
    address = AgentId(f"{member}_{team._team_id}", team._team_id)
    return await team._runtime.try_get_underlying_agent_instance(address, object)


def request_to_speak() -> Any:
    """The class of the message that gives a member the floor."""
    return PACKAGE._group_chat._events.GroupChatRequestPublish


async def _check_samples() -> None:
    def nothing() -> None: ...

    client: Any = SimpleNamespace(model_info={})
    agent, other = AssistantAgent("agent", client), UserProxyAgent("other")
    swarm, selector = teams.Swarm([agent]), teams.SelectorGroupChat([agent, other], client)
    graph = teams.GraphFlow([agent], teams.DiGraphBuilder().add_node(agent).build())
    require_private(
        "autogen-core",
        (agent.model_context, "_messages"),
        (FunctionTool(nothing, ""), "_func"),
        (ListMemory(), "_contents"),
        (StaticWorkbench([]), "_format_errors _tool_overrides _tools"),
    )
    require_private(
        CHAT,
        (agent, ASSISTANT),
        (other, "_is_async"),
        (AgentTool(agent), "_task_runner"),
        (swarm, TEAM),
        (selector, "_candidate_func _model_client _model_context _selector_func"),
        (graph, "_graph"),
        (SocietyOfMindAgent("society", swarm, client), "_model_client _model_context"),
        (teams, "_group_chat"),
    )
    require_private(CHAT, (PACKAGE._group_chat, "_events"))
    require_private(
        CHAT,
        (PACKAGE._group_chat._events, "GroupChatRequestPublish"),
        (await manager(swarm), f"{MANAGER} _current_speaker"),
        (await manager(graph), "_triggered_activation_groups"),
        (await container(swarm, agent.name), "_message_buffer"),
    )
