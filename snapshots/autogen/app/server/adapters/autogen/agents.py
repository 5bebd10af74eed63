"""What the owner's agent or team is made of."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from autogen_agentchat.agents import AssistantAgent, BaseChatAgent
from autogen_agentchat.base import TerminationCondition
from autogen_agentchat.teams import BaseGroupChat
from autogen_agentchat.tools import AgentTool, TeamTool
from autogen_core import AgentId
from autogen_core.memory import ListMemory
from autogen_core.model_context import ChatCompletionContext
from autogen_core.models import ChatCompletionClient
from autogen_core.tools import BaseTool, FunctionTool, StaticWorkbench

from ...core.owner import is_servers
from .. import inspection

Node = BaseChatAgent | BaseGroupChat
SCALARS = {type(None), str, int, float, bool}
"""Most attributes are, and every turn goes through them several times."""
STOCK = ("autogen_agentchat.", "autogen_core.", "autogen_ext.")
LISTING = "\nRelevant memory content (in chronological order):"


def is_a(value: object, *kinds: type) -> bool:
    """`isinstance`, which is slow on AutoGen's protocols."""
    return _inherits(type(value), kinds)  # type: ignore[arg-type]


@lru_cache(1024)  # build_agent may define a class on every turn
def _inherits(kind: type, kinds: tuple[type, ...]) -> bool:
    return any(base in kinds for base in kind.__mro__)


def held(owner: object, *kinds: type) -> dict[str, Any]:
    """The objects of these kinds in its attributes, also in lists and dicts, by where they are."""
    found = {}
    for name, value in vars(owner).items():
        if type(value) in SCALARS:
            continue
        if is_a(value, *kinds):
            found[name] = value
        elif type(value) in (list, tuple, dict) and value:
            items = value.items() if isinstance(value, dict) else enumerate(value)
            found |= {f"{name}.{key}": item for key, item in items if is_a(item, *kinds)}
    return found


def bench_tools(bench: Any) -> dict[str, Any]:
    """Its tool objects, by the names that the model knows. An MCP workbench has none."""
    if not isinstance(bench, StaticWorkbench):
        return {tool.name: tool for tool in held(bench, BaseTool).values()}
    names = {name: override.name for name, override in bench._tool_overrides.items()}
    return {names.get(tool.name) or tool.name: tool for tool in bench._tools}


def own_tools(node: Any) -> dict[str, Any]:
    benches = node._workbench if is_a(node, AssistantAgent) else ()
    return {name: tool for bench in benches for name, tool in bench_tools(bench).items()}


def is_gated(tool: Any) -> bool:
    function = tool._func if is_a(tool, FunctionTool) else None
    marked = (tool, function, getattr(function, "func", None))  # the last for a partial
    return any(getattr(part, "needs_approval", False) for part in marked)


def helper_of(tool: Any) -> Node | None:
    return tool._task_runner if is_a(tool, AgentTool, TeamTool) else None


def members(node: Any) -> list[Node]:
    return list(node._participants) if is_a(node, BaseGroupChat) else []


def wrapped(node: Node) -> dict[str, Node]:
    """The agents and teams that an agent's own code runs."""
    return {} if is_a(node, BaseGroupChat) else held(node, BaseChatAgent, BaseGroupChat)


def helpers(node: Node) -> dict[str, Node]:
    """The agents and teams that its model calls as tools."""
    found = {tool.name: helper_of(tool) for tool in own_tools(node).values()}
    return {name: helper for name, helper in found.items() if helper is not None}


def walk(root: Node) -> Iterator[Node]:
    return inspection.walk(root, lambda n: (*members(n), *(helpers(n) | wrapped(n)).values()))


def speakers(root: Node) -> Iterator[Node]:
    """Those that take part in the chat, which helpers do not."""
    return inspection.walk(root, lambda node: (*members(node), *wrapped(node).values()))


def clients(node: Node) -> dict[str, Any]:
    """Its model clients, by attribute."""
    return {
        name: value
        for name, value in vars(node).items()
        if value is not None and (name == "_model_client" or is_a(value, ChatCompletionClient))
    }


def chat_clients(root: Node, projects_model: str) -> dict[Node, set[str]]:
    """By agent, the clients whose calls are the conversation's. A team's only chooses who speaks.

    Where an agent of the owner's has several models, all but the project's may be guards.
    """
    models = {
        node: {name: _model(client) for name, client in clients(node).items()}
        for node in speakers(root)
        if is_a(node, BaseChatAgent)
    }
    found = {node: set(own) for node, own in models.items()}
    for node in filter(is_custom, models):
        inside = {each: models[each] for each in speakers(node) if each in models}
        if len({model for own in inside.values() for model in own.values()}) > 1:
            for each, own in inside.items():
                found[each] = {name for name in own if own[name] == projects_model}
    return found


def _model(client: Any) -> object:
    return getattr(client, "_raw_config", {}).get("model", id(client))


def context_of(node: Node) -> Any:
    """None for a team, whose context is only its manager's view of the thread."""
    found = vars(node).get("_model_context")  # also an owner's class may have one by this name
    return found if is_a(found, ChatCompletionContext) and is_a(node, BaseChatAgent) else None


def conditions(node: Node) -> list[Any]:
    """Its termination conditions, and those that they are made of."""
    _, *found = inspection.walk(node, lambda owner: held(owner, TerminationCondition).values())
    return found


def memories(node: Any) -> list[Any]:
    return (node._memory or []) if is_a(node, AssistantAgent) else []


def is_superseded(node: Any, kind: str, content: Any) -> bool:
    """Whether a message is a memory's, and must give way to what that adds on the next run.

    A ListMemory adds all that it holds again. Some clients refuse a second system message.
    """
    if kind != "SystemMessage" or not memories(node):
        return False
    takes_several = node._model_client.model_info.get("multiple_system_messages")
    return content.startswith(LISTING) or not takes_several


def in_all_sessions(memory: object) -> bool:
    return getattr(memory, "serves_all_sessions", False)


def session_memories(node: Node) -> list[Any]:
    """Those whose contents are stored with the session."""
    return [m for m in memories(node) if is_a(m, ListMemory) and not in_all_sessions(m)]


def is_stock(value: object) -> bool:
    """Whether its class is AutoGen's or the server's, with no method replaced on the object."""
    kind = type(value)
    return (kind.__module__.startswith(STOCK) or is_servers(kind.__module__)) and not any(
        callable(item) and hasattr(kind, name) for name, item in vars(value).items()
    )


def is_custom(node: Node | None) -> bool:
    """Whether code that the server does not know handles its messages."""
    return node is not None and not (
        type(node).__module__.startswith("autogen_agentchat.") and is_stock(node)
    )


def has_own_state(node: Node) -> bool:
    return not type(node).save_state.__module__.startswith("autogen_agentchat.")


def is_openai(client: Any) -> bool:
    return any(kind.__name__ == "BaseOpenAIChatCompletionClient" for kind in type(client).__mro__)


async def manager_of(team: Any) -> Any:
    if not team._initialized:
        await team._init(team._runtime)
    address = AgentId(team._group_chat_manager_topic_type, team._team_id)
    return await team._runtime.try_get_underlying_agent_instance(address, object)


async def seat_of(team: Any, member: str) -> Any:
    """What stands for a member in the team's runtime. Its id is also its topic."""
    await manager_of(team)
    address = AgentId(f"{member}_{team._team_id}", team._team_id)
    return await team._runtime.try_get_underlying_agent_instance(address, object)
