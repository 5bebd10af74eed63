"""An agent or team as JSON, and back.

AutoGen's `save_state` leaves out memories and inner agents, and cannot be windowed or renamed.
Stored for each agent or team: its `name`, and whichever of these it has.

    context, turns   its model context, and how many of those messages each turn added
    memory           the contents of each ListMemory, or null if no tool has changed it
    own              what a custom agent's `save_state` returned
    inner            the agents that it wraps or calls as tools
    manager, members a team's thread and next speaker; each member, with its `unread` messages
    pause, finished  while it waits for the user: where it stopped, and its runs up to then
    yielded          while it waits: the messages that a custom agent has given
    results          if that pause ended unfinished: what its calls gave

The one on top also has `called`, for the agents that functions run. While anything waits, it has
the `task` and what the `reply` has shown.
"""

import copy
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from typing import Any

from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.messages import BaseChatMessage, HandoffMessage, TextMessage
from autogen_agentchat.teams import BaseGroupChat, GraphFlow, Swarm
from autogen_core import Image
from autogen_core.memory import MemoryContent
from autogen_core.models import AssistantMessage, UserMessage

from ...core.errors import UnreadableStateError
from ...core.events import Answers
from . import agents, unsaved
from .agents import Node, is_a, manager_of, seat_of, session_memories
from .scope import Json, Scope, restore
from .settling import Settlement

Path = tuple[str | int, ...]
"""The keys that lead to an entry of the stored tree."""


class State:
    """Loads a session into a newly built agent or team, and exports it after the turn."""

    def __init__(self, scope: Scope, node: Node) -> None:
        self._run = scope.run
        self._places = scope.places
        self._node = node
        self._outline = unsaved.outline(node)
        self._context = agents.context_of(node)
        self._initial = list(self._context._messages) if self._context else []
        for memory in session_memories(node):
            memory.content = list(memory.content)  # the owner's list may be at module level
        self._memory = [list(memory.content) for memory in session_memories(node)]
        self._wrapped = agents.wrapped(node)
        inner = agents.helpers(node) | self._wrapped
        self._inner = {name: State(scope, child) for name, child in inner.items()}
        self._members = {member.name: State(scope, member) for member in agents.members(node)}
        self._turns: list[int] = []
        self._earlier: list[Any] = []
        self._path: Path | None = None

    async def start(self) -> list[BaseChatMessage] | None:
        """Load the session, and return the task to run. A resumed turn has the paused one's."""
        run, task, saved = self._run, [], self._run.state
        if saved is None:
            task = await self._seed()
        else:
            is_resumed = isinstance(run.input, Answers)
            if is_resumed and "task" not in saved and is_a(self._node, AssistantAgent):
                saved = saved | {"pause": {}}  # format 1 keeps only the context
            if run.settled:
                saved = copy.deepcopy(saved)
                with _readable():
                    task = restore(Settlement(run.settled, self._node).apply(saved))
            await self.load(saved)
        if isinstance(run.input, Answers):
            if all(place.resume is None for place in self._places.values()):
                raise UnreadableStateError("the agent that was waiting is gone")
            return restore(saved.get("task", ())) or None
        if isinstance(self._node, Swarm):
            # After a handoff to the user, a swarm takes only a handoff back.
            speaker = (await manager_of(self._node))._current_speaker
            if await self._handed_to_user():
                return [HandoffMessage(source="user", target=speaker, content=run.input.text)]
        return [*task, TextMessage(source="user", content=run.input.text)]

    async def load(self, saved: Json) -> None:
        with _readable():
            await self._load(saved, [], ())

    async def written(self) -> AsyncIterator[tuple[Path, Json]]:
        """What tools can have changed so far, and where in the loaded state it belongs."""
        if self._path is not None:
            results = self._places[self._node].results
            yield self._path, copy.deepcopy(await self._export_stored() | {"results": results})
        for child in (*self._inner.values(), *self._members.values()):
            async for each in child.written():
                yield each

    async def export(self) -> Json:
        node, place = self._node, self._places[self._node]
        unsaved.name_changes(node, self._outline)
        saved: Json = {"name": node.name}
        if self._context:
            saved |= await self._export_context()
        saved |= await self._export_stored()
        if self._inner:
            saved["inner"] = {name: await child.export() for name, child in self._inner.items()}
        if isinstance(node, BaseGroupChat):
            manager = await manager_of(node)
            saved["manager"] = dict(await manager.save_state())
            if is_a(node, GraphFlow):  # without these, a loop would not come round again
                groups = manager._triggered_activation_groups
                saved["manager"]["triggered"] = {name: sorted(groups[name]) for name in groups}
            saved["members"] = [
                await member.export() | {"unread": [m.dump() for m in await _unread(node, name)]}
                for name, member in self._members.items()
            ]
        if place.pause is not None:
            saved["pause"] = place.pause
        return saved | (place.rewound or {})

    async def _export_stored(self) -> Json:
        node = self._node
        saved: Json = {}
        if self._memory:
            saved["memory"] = [
                None if now.content == first else [c.model_dump(mode="json") for c in now.content]
                for now, first in zip(session_memories(node), self._memory, strict=True)
            ]
        if agents.has_own_state(node):
            saved["own"] = await node.save_state()
        return saved

    async def _export_context(self) -> Json:
        # Initial messages come from the code, and a list of memories is added anew on every run.
        everything, initial = self._context._messages, set(map(id, self._initial))
        has_ended = self._places[self._node].pause is None
        self._context._messages = messages = [
            message
            for message in everything
            if id(message) not in initial
            and not (has_ended and agents.is_superseded(self._node, message.type, message.content))
        ]
        context = await self._context.save_state()
        self._context._messages = everything
        earlier = set(map(id, self._earlier))
        added = sum(id(message) not in earlier for message in messages)
        return {"context": context, "turns": [*self._turns, added]}

    async def _seed(self) -> list[BaseChatMessage]:
        """Returns what has to go in with the task, if the agent has nowhere to put it."""
        seed = self._run.window(self._run.seed, lambda message: message.role == "user")
        texts: list[BaseChatMessage] = [TextMessage(source=m.role, content=m.content) for m in seed]
        if isinstance(self._node, BaseGroupChat):
            manager = await manager_of(self._node)
            thread = [text.dump() for text in texts]
            await manager.load_state(await manager.save_state() | {"message_thread": thread})
            for name in self._members:
                (await _unread(self._node, name)).extend(texts)
        elif self._context:
            for message in seed:
                kind = UserMessage if message.role == "user" else AssistantMessage
                await self._context.add_message(kind(source=message.role, content=message.content))
            self._earlier = list(self._context._messages)
            self._turns = [len(seed)] if seed else []
        else:
            return texts
        return []

    async def _load(self, saved: Json, unread: list[Json], path: Path) -> None:
        """`unread` is what the node's team holds for it, and so counts towards its window."""
        node, self._path = self._node, path
        if ("members" in saved, "context" in saved) != (bool(self._members), bool(self._context)):
            raise UnreadableStateError(f"{saved['name']} was another kind of agent or team")
        if "own" in saved:
            await node.load_state(saved["own"])
        if self._context:
            await self._load_context(saved, unread)
        for memory, contents in zip(session_memories(node), saved.get("memory", ()), strict=False):
            if contents is not None:
                memory.content = [MemoryContent.model_validate(content) for content in contents]
        for name, child in self._inner.items():
            if name in saved.get("inner", ()):
                later = unread if name in self._wrapped else []
                await child._load(saved["inner"][name], later, (*path, "inner", name))
        if isinstance(node, BaseGroupChat):
            await self._load_team(node, saved, unread, path)
        if isinstance(self._run.input, Answers):
            self._load_pause(saved)

    def _load_pause(self, saved: Json) -> None:
        place = self._places[self._node]
        place.repeat = [restore(messages) for messages in saved.get("finished", ())]
        place.yielded_before = list(saved.get("yielded", ()))
        if "pause" not in saved:
            return
        place.resume = saved["pause"]
        if is_a(self._node, AssistantAgent):
            last = self._context._messages[-1]
            if not (is_a(last, AssistantMessage) and isinstance(last.content, list)):
                raise UnreadableStateError("its state lacks the call that it is waiting for")

    async def _load_context(self, saved: Json, unread: list[Json]) -> None:
        # Inner agents may never see a prompt, so count turns as well as looking for prompts.
        self._turns = self._run.window(saved["turns"], lambda _: True)
        messages = saved["context"]["messages"]
        messages = self._window(messages[max(0, len(messages) - sum(self._turns)) :], unread)
        await self._context.load_state(saved["context"] | {"messages": messages})
        for message in self._context._messages:
            if isinstance(message, UserMessage) and isinstance(message.content, list):
                message.content = [
                    Image.from_base64(part["data"]) if isinstance(part, dict) else part
                    for part in message.content
                ]
        unfinished = self._turns.pop() if isinstance(self._run.input, Answers) else 0
        self._earlier = self._context._messages[: max(0, len(messages) - unfinished)]
        if count := saved.get("interrupted"):
            self._places[self._node].interrupted = self._context._messages[-count:]
        self._context._messages[:0] = self._initial

    async def _load_team(self, team: Any, saved: Json, unread: list[Json], path: Path) -> None:
        old = [member["name"] for member in saved["members"]]
        if len(old) != len(self._members):
            raise UnreadableStateError(f"the team {team.name} has gained or lost a member")
        gone = (name for name in old if name not in self._members)
        names = {next(gone): name for name in self._members if name not in old}
        manager = dict(saved["manager"])
        thread = self._window(manager.pop("message_thread"), unread)
        for message in thread:
            message |= {k: _rename(message[k], names) for k in ("source", "target") if k in message}
        state = {key: _rename(value, names) for key, value in manager.items()}
        live = await manager_of(team)
        await live.load_state(await live.save_state() | state | {"message_thread": thread})
        for name, groups in state.get("triggered", {}).items():
            live._triggered_activation_groups[name] = set(groups)
        if "pause" in saved:
            saved["pause"]["reading"] = _rename(saved["pause"]["reading"], names)
        for number, member in enumerate(saved["members"]):
            name = names.get(member["name"], member["name"])
            waiting = self._window(member["unread"], unread)
            (await _unread(team, name)).extend(map(team._message_factory.create, waiting))
            await self._members[name]._load(member, waiting + unread, (*path, "members", number))

    async def _handed_to_user(self) -> bool:
        thread = (await manager_of(self._node))._message_thread
        targets = [message.target for message in thread if isinstance(message, HandoffMessage)]
        return bool(targets) and targets[-1] not in self._members

    def _window(self, messages: list[Json], later: list[Json]) -> list[Json]:
        kept = self._run.window(messages + later, _is_prompt)
        return kept[: max(0, len(kept) - len(later))]


@contextmanager
def _readable() -> Iterator[None]:
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise UnreadableStateError("its state does not fit this agent") from error


def _is_prompt(message: Json) -> bool:
    return message.get("source") == "user" and "helper" not in message.get("metadata", ())


def _rename(value: Any, names: dict[str, str]) -> Any:
    if isinstance(value, dict):
        return {names.get(key, key): _rename(item, names) for key, item in value.items()}
    if isinstance(value, list):
        return [_rename(item, names) for item in value]
    return names.get(value, value)


async def _unread(team: Any, name: str) -> list[Any]:
    """The messages that a member will be given when it next speaks."""
    messages: list[Any] = (await seat_of(team, name))._message_buffer
    return messages
