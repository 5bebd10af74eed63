"""An agent or team as JSON, and back.

AutoGen's `save_state` leaves out memories and inner agents, and cannot be windowed or renamed.
Stored for each agent or team: its `name`, and whichever of these it has.

    context, turns   its model context, and how many of those messages each turn added
    memory           the contents of each ListMemory, or null if no tool has changed it
    own              what a custom agent's `save_state` returned
    inner            the agents that it wraps or calls as tools
    manager, members a team's thread and next speaker; each member, with its `unread` messages
"""

from typing import Any

from autogen_agentchat.agents import BaseChatAgent
from autogen_agentchat.messages import BaseChatMessage, HandoffMessage, TextMessage
from autogen_agentchat.teams import BaseGroupChat, Swarm
from autogen_core import AgentId, Image
from autogen_core.memory import MemoryContent
from autogen_core.models import AssistantMessage, SystemMessage, UserMessage

from app.server.adapters.autogen.agents import Node, inner, memories
from app.server.adapters.contract import (
    Run,
)
from app.server.errors import UnreadableStateError
from app.server.events import Answers

Json = dict[str, Any]


class History:
    """Loads a session into a newly built agent or team, and exports it after the turn."""

    def __init__(self, run: Run, node: Node) -> None:
        self._run = run
        self._node = node
        # A team's context is only its manager's view of the thread.
        is_agent = isinstance(node, BaseChatAgent)
        self._context: Any = getattr(node, "_model_context", None) if is_agent else None
        self._initial = list(self._context._messages) if self._context else []
        self._memory = [list(memory.content) for memory in memories(node)]
        self._inner = {name: History(run, child) for name, child in inner(node).items()}
        self._members = {m.name: History(run, m) for m in getattr(node, "_participants", ())}
        self._turns: list[int] = []
        self._earlier = 0

    async def start(self) -> list[BaseChatMessage] | None:
        """Load the session, and return the task to run. A resumed turn has none."""
        run, task = self._run, []
        if run.state is None:
            task = await self._seed()
        else:
            try:
                await self._load(run.state, [])
            except (ValueError, LookupError, TypeError, AttributeError) as error:
                raise UnreadableStateError("its state does not fit this agent") from error
        if isinstance(run.input, Answers):
            return None
        if isinstance(self._node, Swarm):
            # After a handoff to the user, a swarm takes only a handoff back.
            speaker = (await _manager(self._node))._current_speaker
            if await self._handed_to_user():
                return [HandoffMessage(source="user", target=speaker, content=run.input.text)]
        return [*task, TextMessage(source="user", content=run.input.text)]

    async def export(self) -> Json:
        node = self._node
        saved: Json = {"name": node.name}
        if self._context:
            # Initial messages come from the code, and memories add theirs again on every turn.
            initial = set(map(id, self._initial))
            self._context._messages = messages = [
                message
                for message in self._context._messages
                if id(message) not in initial and not isinstance(message, SystemMessage)
            ]
            saved["context"] = await self._context.save_state()
            saved["turns"] = [*self._turns, max(0, len(messages) - self._earlier)]
        if self._memory:
            saved["memory"] = [
                None if now.content == first else [c.model_dump(mode="json") for c in now.content]
                for now, first in zip(memories(node), self._memory, strict=True)
            ]
        if not type(node).save_state.__module__.startswith("autogen_agentchat."):
            saved["own"] = await node.save_state()
        if self._inner:
            saved["inner"] = {name: await child.export() for name, child in self._inner.items()}
        if isinstance(node, BaseGroupChat):
            saved["manager"] = await (await _manager(node)).save_state()
            saved["members"] = [
                await member.export() | {"unread": [m.dump() for m in await _unread(node, name)]}
                for name, member in self._members.items()
            ]
        return saved

    async def _seed(self) -> list[BaseChatMessage]:
        """Returns what has to go in with the task, if the agent has nowhere to put it."""
        seed = self._run.window(self._run.seed, lambda message: message.role == "user")
        texts: list[BaseChatMessage] = [TextMessage(source=m.role, content=m.content) for m in seed]
        if isinstance(self._node, BaseGroupChat):
            manager = await _manager(self._node)
            thread = [text.dump() for text in texts]
            await manager.load_state(await manager.save_state() | {"message_thread": thread})
            for name in self._members:
                (await _unread(self._node, name)).extend(texts)
        elif self._context:
            for message in seed:
                kind = UserMessage if message.role == "user" else AssistantMessage
                await self._context.add_message(kind(source=message.role, content=message.content))
            self._earlier = len(seed)
            self._turns = [len(seed)] if seed else []
        else:
            return texts
        return []

    async def _load(self, saved: Json, unread: list[Json]) -> None:
        """`unread` is what the node's team holds for it, and so counts towards its window."""
        node = self._node
        if ("members" in saved, "context" in saved) != (bool(self._members), bool(self._context)):
            raise UnreadableStateError(f"{saved['name']} was another kind of agent or team")
        if "own" in saved:
            await node.load_state(saved["own"])
        if self._context:
            await self._load_context(saved, unread)
        for memory, contents in zip(memories(node), saved.get("memory", ()), strict=False):
            if contents is not None:
                memory.content = [MemoryContent.model_validate(content) for content in contents]
        for name, child in self._inner.items():
            if name in saved.get("inner", ()):
                await child._load(saved["inner"][name], unread if name in vars(node) else [])
        if isinstance(node, BaseGroupChat):
            await self._load_team(node, saved, unread)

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
        self._context._messages[:0] = self._initial
        self._earlier = len(messages) - (
            self._turns.pop() if isinstance(self._run.input, Answers) else 0
        )

    async def _load_team(self, team: BaseGroupChat, saved: Json, unread: list[Json]) -> None:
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
        await (await _manager(team)).load_state(state | {"message_thread": thread})
        for member in saved["members"]:
            name = names.get(member["name"], member["name"])
            waiting = self._window(member["unread"], unread)
            (await _unread(team, name)).extend(map(team._message_factory.create, waiting))
            await self._members[name]._load(member, waiting + unread)

    async def _handed_to_user(self) -> bool:
        thread = (await _manager(self._node))._message_thread
        targets = [message.target for message in thread if isinstance(message, HandoffMessage)]
        return bool(targets) and targets[-1] not in self._members

    def _window(self, messages: list[Json], later: list[Json]) -> list[Json]:
        kept = self._run.window(messages + later, lambda message: message.get("source") == "user")
        return kept[: max(0, len(kept) - len(later))]


def _rename(value: Any, names: dict[str, str]) -> Any:
    if isinstance(value, dict):
        return {names.get(key, key): _rename(item, names) for key, item in value.items()}
    if isinstance(value, list):
        return [_rename(item, names) for item in value]
    return names.get(value, value)


async def _manager(team: Any) -> Any:
    if not team._initialized:
        await team._init(team._runtime)
    address = AgentId(team._group_chat_manager_topic_type, team._team_id)
    return await team._runtime.try_get_underlying_agent_instance(address, object)


async def _unread(team: Any, name: str) -> list[Any]:
    """The messages that a member will be given when it next speaks."""
    address = AgentId(f"{name}_{team._team_id}", team._team_id)
    container = await team._runtime.try_get_underlying_agent_instance(address, object)
    messages: list[Any] = container._message_buffer
    return messages
