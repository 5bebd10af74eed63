"""Objects that were made before the turn, such as at module level. It runs a copy of each agent,
and keeps users apart in the memories and model contexts that start-up cannot see."""

import asyncio
import copy
import gc
from collections.abc import Callable, Container, Hashable
from dataclasses import dataclass
from typing import Any
from weakref import WeakValueDictionary

from autogen_agentchat.agents import BaseChatAgent
from autogen_agentchat.base import TerminationCondition
from autogen_agentchat.conditions import ExternalTermination
from autogen_agentchat.teams import BaseGroupChat
from autogen_agentchat.tools import AgentTool, TeamTool
from autogen_core import SingleThreadedAgentRuntime
from autogen_core.memory import ListMemory
from autogen_core.model_context import ChatCompletionContext
from autogen_core.tools import StaticWorkbench

from ...core.context import current_turn
from ...core.errors import ToolError
from ...core.memory import NO_MEMORY
from .. import threads
from . import shared_memory
from .agents import SCALARS, context_of, in_all_sessions, is_a
from .scope import Scope

STATEFUL = (ChatCompletionContext, ListMemory, TerminationCondition)
HOLDERS = (AgentTool, TeamTool, StaticWorkbench, TerminationCondition)
_lasting: WeakValueDictionary[int, Any] = WeakValueDictionary()
"""By id, the agents and teams that start-up has left. Until then, the owner may fill them."""


@dataclass
class Unused:
    """An agent's attributes before anything ran it. It stays on the agent."""

    attributes: dict[str, Any]
    holder: Hashable = None
    """The `threads.party` whose conversation the agent itself has."""
    stand_in: Any = None
    """What the application runs, if a turn came first."""


def note_unused(node: Any, kinds: tuple[type, ...] = STATEFUL) -> None:
    if "before_any_turn" not in vars(node):
        vars(node)["before_any_turn"] = Unused(_copy(vars(node), lambda inner: inner, kinds))


def note_lasting() -> None:
    for found in gc.get_objects():  # a tool's body may be all that knows of it
        if not {BaseChatAgent, BaseGroupChat}.isdisjoint(type(found).__mro__):
            unused = vars(found).get("before_any_turn")
            if unused and unused.holder is threads.APPLICATION and id(found) not in _lasting:
                del found.before_any_turn  # it was being filled, for every turn
            _lasting[id(found)] = found


def outside_turn(node: Any) -> Any:
    """What runs in its place. Turns and the owner's own code see none of each other's words.

    Its memories are not copied, since a turn has yet to `claim` them.
    """
    note_unused(node, (ChatCompletionContext, TerminationCondition))
    unused, party = node.before_any_turn, threads.party() or threads.APPLICATION
    is_everyones = id(node) in _lasting
    unused.holder = unused.holder or (threads.APPLICATION if is_everyones else party)
    if unused.holder == party:
        return node
    if party is not threads.APPLICATION:
        raise ToolError(threads.IN_THREAD)
    unused.stand_in = unused.stand_in or Copies(()).own(node)
    return unused.stand_in


class Copies:
    def __init__(self, shared: Container[int]) -> None:
        self.made: dict[int, Any] = {}
        """By id, the agents and teams that this turn has constructed."""
        self._shared = shared
        self._own: dict[int, tuple[Any, Any]] = {}

    def own(self, node: Any) -> Any:
        """The node if this turn made it, or else its copy. Either way it leads only to such."""
        if id(node) in self._own:
            return self._own[id(node)][1]
        # Also for a new one: the owner may cache it for later turns.
        note_unused(node)
        is_new = id(node) in self.made
        mine = node if is_new else copy.copy(node)
        self._own[id(node)] = self._own[id(mine)] = node, mine
        if is_new:
            node.before_any_turn.holder = threads.party()
            vars(mine).update(self._unshare(vars(node)))
            return mine
        mine.before_any_turn = Unused(node.before_any_turn.attributes, threads.party())
        vars(mine).update(_copy(node.before_any_turn.attributes, self.own))
        if context := context_of(node):  # the owner's code may hold it
            vars(context)["of_agent"] = node
            vars(context_of(mine)).pop("of_agent", None)
        if is_a(mine, BaseGroupChat):
            mine._runtime = SingleThreadedAgentRuntime(ignore_unhandled_exceptions=False)
            mine._output_message_queue = asyncio.Queue()
            mine._embedded_runtime, mine._initialized, mine._is_running = True, False, False
        return mine

    def _unshare(self, value: Any) -> Any:
        """The value itself unless something in it is shared, since a tool may hold it too."""
        if type(value) in SCALARS:
            return value
        if is_a(value, BaseChatAgent, BaseGroupChat):
            return self.own(value)
        if id(value) in self._shared or _is_plain_condition(value):
            return _copy(value, self.own)
        if type(value) in (list, tuple, dict) or is_a(value, *HOLDERS):
            before = list(_contents(value))
            after = [self._unshare(item) for item in before]
            if any(new is not old for new, old in zip(after, before, strict=True)):
                return _refilled(value, after)
        return value


def _is_plain_condition(value: Any) -> bool:
    """Start-up cannot tell whether that of a team which a function makes is shared."""
    is_own = type(value).__module__.startswith("autogen_agentchat.conditions")
    return is_own and not is_a(value, ExternalTermination)


def _copy(value: Any, for_node: Callable[[Any], Any], kinds: tuple[type, ...] = STATEFUL) -> Any:
    """Copies what holds a conversation. Model clients, functions and connections stay shared."""
    if type(value) in SCALARS:
        return value
    if is_a(value, BaseChatAgent, BaseGroupChat):
        return for_node(value)
    if type(value) in (list, tuple, set, dict) or (
        is_a(value, *kinds, *HOLDERS) and not in_all_sessions(value)
    ):
        return _refilled(value, [_copy(item, for_node, kinds) for item in _contents(value)])
    return value


def _contents(value: Any) -> Any:
    if isinstance(value, list | tuple | set):
        return value
    return (value if isinstance(value, dict) else vars(value)).values()


def _refilled(value: Any, contents: list[Any]) -> Any:
    if isinstance(value, list | tuple | set):
        return type(value)(contents)
    if isinstance(value, dict):
        return dict(zip(value, contents, strict=True))
    other = copy.copy(value)
    vars(other).update(zip(vars(value), contents, strict=True))
    return other


def claim(scope: Scope, memory: Any, bridge: Any, writes: bool = False) -> None:
    """A ListMemory that outlives the turn is not copied, since the owner's tools hold it."""
    if not is_a(memory, ListMemory):
        return
    if "of_a_turn" in vars(memory) and not in_all_sessions(memory):
        keep_to_one_user(scope, memory, writes)
    elif not in_all_sessions(memory):
        if bridge:
            bridge.keep_for_each_user(memory)
        else:
            vars(shared_memory(memory))["is_read_only"] = True
    if writes and "is_read_only" in vars(memory):
        raise scope.refuse(
            f"All users would share what is written to the ListMemory {memory.name}. {NO_MEMORY}\n"
            "If they are meant to, wrap it in shared_memory()."
        )


def keep_to_one_user(scope: Scope, holder: object, writes: bool) -> None:
    user = current_turn().user
    if vars(holder).get("written_by", user) != user:
        raise scope.refuse(
            f"One {type(holder).__name__} is used for several users, who would see each other's "
            "messages. Create it together with the agent that has it."
        )
    if writes:
        vars(holder)["written_by"] = user
