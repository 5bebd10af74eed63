"""Start-up: what two builds of the agent have in common, and what cannot be served."""

import logging
from collections.abc import Callable
from enum import Enum
from itertools import filterfalse
from types import FunctionType
from typing import Any

from autogen_agentchat.agents import BaseChatAgent, UserProxyAgent
from autogen_agentchat.base import TerminationCondition
from autogen_agentchat.conditions import ExternalTermination
from autogen_agentchat.teams import BaseGroupChat
from autogen_core.memory import ListMemory
from autogen_core.model_context import ChatCompletionContext
from autogen_core.models import ChatCompletionClient
from autogen_core.tools import FunctionTool, StaticWorkbench

from ...core.errors import StartupError
from ...core.memory import NO_MEMORY
from .. import inspection
from ..contract import Setup
from .addresses import safe_client
from .agents import SCALARS, Node, held, in_all_sessions, is_a, memories, walk

logger = logging.getLogger(__name__)


def examine(build_agent: Callable[[], Node], setup: Setup) -> tuple[Node, dict[int, Any]]:
    """A sample of what `build_agent` builds, and by id the parts that every build has."""
    if setup.context:
        raise StartupError(
            "AutoGen has no context object for create_app(context=) to make. Remove the argument, "
            "and read current_turn() in your tools."
        )
    root, second = build_agent(), build_agent()
    again = {id(part) for node in walk(second) for part in _parts(node)}
    shared = {id(part): part for node in walk(root) for part in _parts(node) if id(part) in again}
    lasting = [part for part in shared.values() if isinstance(part, ListMemory)]
    if setup.memory:
        _keep_for_each_user([memory for memory in lasting if not in_all_sessions(memory)], setup)
    for node in walk(root):
        if reason := _problem(node, shared):
            raise StartupError(f"{type(node).__name__} {node.name!r} cannot be served. {reason}")
        for client in inspection.walk(node, lambda o: held(o, ChatCompletionClient).values()):
            safe_client(client)  # which refuses one that has no safe address
        if any(isinstance(memory, ListMemory) for memory in memories(node)):
            logger.warning(
                "the model of %s sees its ListMemory once, as it is now. Bare AutoGen would also "
                "leave a copy in the history for each earlier turn",
                node.name,
            )
        if isinstance(node, UserProxyAgent) and _has_own_input(node):
            logger.warning("%s asks the client, so its input_func is not called", node.name)
    return root, shared


def _keep_for_each_user(lists: list[ListMemory], setup: Setup) -> None:
    if len({memory.name for memory in lists}) < len(lists):
        raise StartupError("Give each ListMemory its own `name`: users' items are filed under it.")
    for memory in lists:
        setup.memory.keep_for_each_user(memory)


def _parts(node: Node) -> list[object]:
    def inside(owner: object) -> Any:
        return held(owner, ChatCompletionContext, TerminationCondition).values()

    return [*inspection.walk(node, inside), *memories(node)]


def _has_own_input(proxy: UserProxyAgent) -> bool:
    return proxy.input_func not in (input, UserProxyAgent("sample").input_func)


def _can_be_copied(node: Node) -> bool:
    """An agent of the owner's class can, if it holds nothing that a copy would share and change."""
    is_stock = type(node).__module__.startswith("autogen_agentchat.")
    attributes = [value for name, value in vars(node).items() if name != "before_any_turn"]
    return is_stock or (not getattr(node, "__slots__", ()) and _is_plain(attributes))


def _is_plain(value: Any) -> bool:
    if type(value) in (list, tuple, set, dict):
        return all(map(_is_plain, value.values() if isinstance(value, dict) else value))
    if is_a(value, StaticWorkbench, FunctionTool):
        return _is_plain(value._tools if is_a(value, StaticWorkbench) else value._func)
    if isinstance(value, FunctionType):  # a closure, like a method, may hold the original
        return not value.__closure__
    return (
        type(value) in SCALARS
        or is_a(value, type, Enum, ChatCompletionClient, BaseChatAgent, BaseGroupChat)
        or type(value).__module__.startswith(("autogen_agentchat.", "autogen_core."))
    )


def _problem(node: Node, shared: dict[int, Any]) -> str | None:
    if isinstance(node, BaseGroupChat) and not node._embedded_runtime:
        return "A runtime of your own would outlive the turn. Remove the runtime argument."
    is_shared = id(node) in shared
    for part in _parts(node):
        # Each turn gets a copy of the rest. These are for the owner's code to hold and change.
        if id(part) in shared and (
            (part is node and not _can_be_copied(node))
            or isinstance(part, ExternalTermination)
            or (isinstance(part, ChatCompletionContext) and not is_shared)
        ):
            return (
                f"Every session would share one {type(part).__name__}, and what it remembers. "
                "Create it in a function, and give that function to create_app."
            )
    for memory in filterfalse(in_all_sessions, memories(node)):
        if not isinstance(memory, ListMemory):
            return (
                f"The server cannot keep users apart in a {type(memory).__name__}. If all may "
                "read it, or it does that itself, wrap it in shared_memory() from "
                f"{__package__}. Otherwise use the UserMemory of the extra `memory`."
            )
        if id(memory) in shared:
            return (
                "Its ListMemory outlives a session, so each user needs their own. "
                f"{NO_MEMORY}\nOr create it inside build_agent(), to keep it for one session."
            )
    return None
