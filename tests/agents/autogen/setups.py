"""Agents and teams as owners write them. With EDITED set, they are what a later release might be."""

import asyncio
import os
from collections import deque
from functools import partial

import PIL.Image
from autogen_agentchat.agents import (
    AssistantAgent,
    BaseChatAgent,
    MessageFilterAgent,
    MessageFilterConfig,
    PerSourceFilter,
    SocietyOfMindAgent,
)
from autogen_agentchat.base import Response
from autogen_agentchat.conditions import (
    ExternalTermination,
    HandoffTermination,
    TextMentionTermination,
)
from autogen_agentchat.messages import MultiModalMessage, StructuredMessage, TextMessage
from autogen_agentchat.teams import (
    DiGraphBuilder,
    GraphFlow,
    RoundRobinGroupChat,
    SelectorGroupChat,
    Swarm,
)
from autogen_agentchat.tools import AgentTool, TeamTool
from autogen_core import Image, SingleThreadedAgentRuntime
from autogen_core.memory import ListMemory, Memory, MemoryContent
from autogen_core.model_context import UnboundedChatCompletionContext
from autogen_core.models import UserMessage
from autogen_core.tools import FunctionTool, StaticWorkbench, ToolOverride
from pydantic import BaseModel

from app import probes
from app.model import get_model
from app.server.adapters.autogen import needs_approval
from app.tools import add_note, list_notes

EDITED = bool(os.environ.get("EDITED"))
spend = needs_approval(probes.spend)


async def wait(path: str) -> str:
    """Touch the file, wait for ever, and touch it again if cancelled."""
    probes._mark(path)
    try:
        await asyncio.Event().wait()
    finally:
        probes._mark(path)


async def give_up() -> str:
    """Let a cancellation escape, although the turn goes on."""
    raise asyncio.CancelledError


def agent(name, *tools, **options):
    defaults = {"system_message": f"You are {name}.", "model_client_stream": True}
    options = defaults | {"max_tool_iterations": 50} | options
    return AssistantAgent(name, get_model(), tools=list(tools), **options)


def build_agent():
    """As in the quick start: every option at its default."""
    tools = [add_note, probes.explode, give_up, spend, wait]
    return AssistantAgent("plain", model_client=get_model(), tools=tools)


def single():
    if EDITED:
        return agent("renamed", add_note, list_notes, spend, probes.count)
    touch = needs_approval(FunctionTool(probes.touch, "Touch."))
    return agent("single", add_note, list_notes, spend, touch, AgentTool(agent("expert")))


def workbench():
    tools = [FunctionTool(spend, "Spend.")]
    bench = StaticWorkbench(tools, {"spend": ToolOverride(name="pay")})
    return agent("benched", workbench=bench, model_client_stream=False)


def pair():
    return [
        agent("writer", add_note, list_notes, probes.explode, wait),
        agent("editor" if EDITED else "critic", spend),
    ]


def round_robin():
    return RoundRobinGroupChat(pair(), max_turns=2)


def streamed_and_not():
    members = [agent("one", list_notes), agent("two", list_notes, model_client_stream=False)]
    return RoundRobinGroupChat(members, max_turns=2)


def alternating():
    return RoundRobinGroupChat([*pair(), agent("third"), agent("fourth")], max_turns=1)


def selector():
    return SelectorGroupChat(pair(), get_model(), max_turns=1, allow_repeated_speaker=True)


def swarm():
    name = "accounts" if EDITED else "billing"
    members = [agent("desk", handoffs=[name]), agent(name, handoffs=["user"])]
    return Swarm(
        members, termination_condition=HandoffTermination("user") | TextMentionTermination("re: ")
    )


def graph():
    only_writer = MessageFilterConfig(per_source=[PerSourceFilter(source="writer")])
    writer, critic = pair()
    members = [writer, MessageFilterAgent("filtered", critic, only_writer), agent("beside")]
    builder = DiGraphBuilder()
    for member in members:
        builder.add_node(member)
    builder.add_edge(writer, members[1]).add_edge(writer, members[2])
    return GraphFlow(members, builder.build())


def nested():
    return RoundRobinGroupChat([round_robin(), agent("judge")], max_turns=2)


def society():
    return SocietyOfMindAgent("society", round_robin(), get_model())


def delegating():
    expert = AgentTool(agent("expert", probes.explode, wait), return_value_as_last_message=True)
    return agent("boss", expert, TeamTool(round_robin(), "team", "A team."), spend)


def remembering():
    memory = ListMemory(memory_contents=[MemoryContent(content="a given", mime_type="text/plain")])

    async def remember(text: str) -> str:
        await memory.add(MemoryContent(content=text, mime_type="text/plain"))
        return "Remembered."

    context = UnboundedChatCompletionContext([UserMessage(content="An example.", source="user")])
    return agent("keeper", remember, spend, memory=[memory], model_context=context)


class Painter(BaseChatAgent):
    produced_message_types = (MultiModalMessage, TextMessage)
    count = 0

    async def on_messages(self, messages, cancellation_token):
        self.count += 1
        content = [f"Picture {self.count}.", Image(PIL.Image.new("RGB", (2, 2), "red"))]
        return Response(chat_message=MultiModalMessage(source=self.name, content=content))

    async def on_reset(self, cancellation_token):
        self.count = 0

    async def save_state(self):
        return {"count": self.count}

    async def load_state(self, state):
        self.count = state["count"]


class Database(Memory):
    update_context = query = add = clear = close = None


class Verdict(BaseModel):
    good: bool


def painting():
    critic = agent("critic", output_content_type=Verdict, model_client_stream=False)
    members = [Painter("painter", "Paints."), critic]
    return RoundRobinGroupChat(
        members, max_turns=2, custom_message_types=[StructuredMessage[Verdict]]
    )


def sharing(make, use):
    """A `build_agent` that uses one part, made once, for every session."""
    return partial(use, make())


SETUPS = {
    build.__name__: build
    for build in (
        *(build_agent, single, workbench, delegating, remembering, society),
        *(round_robin, alternating, selector, swarm, graph, nested, painting),
    )
} | {"painter": lambda: Painter("painter", "Paints.")}


def painter_with_a_queue():
    painter = Painter("painter", "Paints.")
    painter.orders = deque()
    return painter


REFUSED = {
    "custom": sharing(painter_with_a_queue, lambda shared: shared),
    "memory": sharing(ListMemory, lambda memory: agent("a", memory=[memory])),
    "context": sharing(UnboundedChatCompletionContext, lambda c: agent("a", model_context=c)),
    "condition": sharing(
        ExternalTermination,
        lambda c: Swarm(pair(), termination_condition=c | HandoffTermination("user")),
    ),
    "database": lambda: agent("a", memory=[Database()]),
    "runtime": lambda: RoundRobinGroupChat(pair(), runtime=SingleThreadedAgentRuntime()),
    "nothing": lambda: None,
}
