"""The agents and teams of one turn: each is the turn's own, has its history, and is watched."""

import logging
import zlib
from collections.abc import Callable, Container
from contextvars import ContextVar
from typing import Any

from autogen_agentchat.agents import AssistantAgent
from autogen_core.memory import ListMemory
from autogen_core.models import ChatCompletionClient, SystemMessage

from app.server.adapters.autogen import shared_memory
from app.server.adapters.autogen.agents import (
    Node,
    helpers,
    in_all_sessions,
    is_a,
    members,
    session_memories,
    speakers,
    walk,
    wrapped,
)
from app.server.adapters.autogen.copies import Copies
from app.server.adapters.autogen.history import History
from app.server.adapters.autogen.models import Model
from app.server.adapters.autogen.tools import Workbench
from app.server.adapters.autogen.turn import Json, Place, Turn
from app.server.memory import NO_MEMORY

logger = logging.getLogger(__name__)
CAST: ContextVar["Cast | None"] = ContextVar("cast", default=None)


class Cast:
    def __init__(self, turn: Turn, shared: Container[int], bridge: Any) -> None:
        self.turn = turn
        self.copies = Copies(shared)
        self._bridge = bridge
        self._built: set[int] = set()
        self._called: dict[str, History] = {}

    def build(self, build_agent: Callable[[], Node]) -> Node:
        root: Node = self.copies.own(build_agent())
        self._built = set(self.copies.made)
        in_chat = set(speakers(root))
        for node in list(walk(root)):
            self._watch(node, Place(can_pause=True, in_chat=node in in_chat))
        return root

    async def find(self, given: Node) -> Node:
        """What runs in its place. Agents that the owner's functions call are first met here."""
        for each in () if given in self.turn.places else walk(given):
            for memory in session_memories(each):
                self.claim(memory)
        node: Node = self.copies.own(given)
        if node in self.turn.places:
            return node
        nodes = list(walk(node))
        is_throwaway = id(node) in self.copies.made and id(node) not in self._built
        if is_throwaway or any(each in self.turn.places for each in nodes):
            self._watch(node, Place(can_pause=False))
            for child in (*members(node), *helpers(node).values(), *wrapped(node).values()):
                await self.find(child)
            return node
        for each in nodes:
            self._watch(each, Place(can_pause=False))
        history = self._called[key := _key(node)] = History(self.turn, node)
        if saved := self._saved().get(key):
            await history.load(saved)
        return node

    def claim(self, memory: Any) -> None:
        """For a Memory that start-up could not see. One that outlives the turn is not copied."""
        if is_a(memory, ListMemory) and not (
            in_all_sessions(memory) or "of_a_turn" in vars(memory)
        ):
            if self._bridge:
                self._bridge.keep_for_each_user(memory)
                return
            logger.warning("all users share the ListMemory %s. %s", memory.name, NO_MEMORY)
            shared_memory(memory)

    async def export(self) -> Json:
        """The histories of the agents that functions have called."""
        return self._saved() | {key: await each.export() for key, each in self._called.items()}

    def _saved(self) -> Json:
        return dict((self.turn.run.state or {}).get("called", {}))

    def _watch(self, node: Any, place: Place) -> None:
        turn, run, in_chat = self.turn, self.turn.run, place.in_chat
        turn.places[node] = place
        for name, value in vars(node).items():
            if value is not None and (name == "_model_client" or is_a(value, ChatCompletionClient)):
                vars(node)[name] = Model(value, turn)
        if not is_a(node, AssistantAgent):
            return
        takes_tools = in_chat and node._model_client.model_info["function_calling"]
        node._workbench = [
            Workbench(list(node._workbench), run.tools if takes_tools else (), turn, place)
        ]
        if run.instructions and in_chat:
            own = "\n\n".join(message.content for message in node._system_messages)
            node._system_messages = [SystemMessage(content=run.instructed(own))]


def _key(root: Any) -> str:
    """Nothing says where such an agent lives, and many are named "assistant"."""
    traits = [
        (node.name, [m.content for m in node._system_messages] if is_a(node, AssistantAgent) else 0)
        for node in list[Any](walk(root))
    ]
    return f"{type(root).__name__} {root.name} {zlib.crc32(ascii(traits).encode()):x}"
