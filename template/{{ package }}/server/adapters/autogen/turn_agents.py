"""The agents and teams of one turn: each is the turn's own, has its history, and is watched."""

import sys
import zlib
from collections.abc import Container
from contextvars import ContextVar
from functools import cached_property
from typing import Any

from autogen_agentchat.agents import AssistantAgent
from autogen_core.models import SystemMessage
from autogen_core.tools import StaticWorkbench

from ...core.owner import is_owners
from . import needs_approval
from .agents import (
    Node,
    chat_clients,
    clients,
    helpers,
    is_a,
    is_gated,
    members,
    session_memories,
    speakers,
    walk,
    wrapped,
)
from .limits import lift_default_limit
from .model_calls import Model
from .scope import Json, Place, Scope
from .sharing import Copies, claim
from .state import State
from .tool_calls import Workbench

AGENTS: ContextVar["TurnAgents | None"] = ContextVar("agents", default=None)


class TurnAgents:
    def __init__(self, scope: Scope, shared: Container[int], bridge: Any) -> None:
        self.scope = scope
        self.copies = Copies(shared)
        self.bridge = bridge
        self._built: set[int] = set()
        self._called: dict[str, State] = {}

    def take_on(self, root: Node, screened: Container[Node]) -> None:
        """`root` is the turn's own copy of what `build_agent` returned."""
        self._built = set(self.copies.made)
        in_chat = set(speakers(root))
        own = chat_clients(root, self.scope.run.model_calls.window.model)
        for node in list(walk(root)):
            place = Place(True, in_chat=node in in_chat, is_screened=node in screened)
            self._watch(node, place, own.get(node, ()))

    async def find(self, given: Node) -> Node:
        """What runs in its place. Agents that the owner's functions call are first met here."""
        for each in () if given in self.scope.places else walk(given):
            for memory in session_memories(each):
                claim(self.scope, memory, self.bridge)
        node: Node = self.copies.own(given)
        if node in self.scope.places:
            return node
        nodes = list(walk(node))
        is_throwaway = id(node) in self.copies.made and id(node) not in self._built
        if is_throwaway or any(each in self.scope.places for each in nodes):
            self._watch(node, Place(can_pause=False))
            for child in (*members(node), *helpers(node).values(), *wrapped(node).values()):
                await self.find(child)
            return node
        for each in nodes:
            self._watch(each, Place(can_pause=False))
        state = self._called[key := _key(node, _variable(given))] = State(self.scope, node)
        if saved := self._saved.get(key) or self._saved.pop(_key(node, None), None):
            await state.load(saved)
        return node

    async def export(self) -> Json:
        """The histories of the agents that functions have called."""
        return self._saved | {key: await each.export() for key, each in self._called.items()}

    @cached_property
    def _saved(self) -> Json:
        return dict((self.scope.run.state or {}).get("called", {}))

    def _watch(self, node: Any, place: Place, of_chat: Container[str] = ()) -> None:
        scope, run, in_chat = self.scope, self.scope.run, place.in_chat
        scope.places[node] = place
        lift_default_limit(node)
        for name, client in clients(node).items():
            vars(node)[name] = Model(client, scope, node.name, is_helper=name not in of_chat)
        if not is_a(node, AssistantAgent):
            return
        takes_tools = in_chat and node._model_client.model_info["function_calling"]
        # AutoGen would run handoffs itself, with no check.
        handoffs, node._handoff_tools = node._handoff_tools, []
        scope.handoffs.update(node._handoffs)
        for tool in handoffs:
            if is_gated(node._handoffs.get(tool.name)):
                needs_approval(tool)
        benches = [*node._workbench, StaticWorkbench(handoffs)]
        node._workbench = [Workbench(benches, run.tools if takes_tools else (), scope, place)]
        if run.instructions and in_chat:
            own = "\n\n".join(message.content for message in node._system_messages)
            node._system_messages = [SystemMessage(content=run.instructed(own))]


def _variable(node: Node) -> str | None:
    """The name of the owner's global that holds it, unless another agent's has that name too."""
    modules = filter(is_owners, list(sys.modules))
    held = [each for module in modules for each in list(vars(sys.modules[module]).items())]
    others = {name for name, value in held if type(value) is type(node) and value is not node}
    return min({name for name, value in held if value is node} - others, default=None)


def _key(root: Any, variable: str | None) -> str:
    """Many agents are named "assistant". One with no variable is known by its instructions."""

    def mark(node: Any) -> Any:
        if variable:
            return variable, type(node).__name__
        return [m.content for m in node._system_messages] if is_a(node, AssistantAgent) else 0

    traits = [(node.name, mark(node)) for node in list[Any](walk(root))]
    return f"{type(root).__name__} {root.name} {zlib.crc32(ascii(traits).encode()):x}"
