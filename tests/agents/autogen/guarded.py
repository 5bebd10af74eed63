"""Set-ups with filters, with parts that users might share, and with AutoGen's default limits."""

import asyncio
import os

from autogen_agentchat.agents import AssistantAgent, BaseChatAgent, UserProxyAgent
from autogen_agentchat.base import Handoff, Response, TaskResult
from autogen_agentchat.conditions import (
    FunctionalTermination,
    HandoffTermination,
    MaxMessageTermination,
    TimeoutTermination,
)
from autogen_agentchat.messages import TextMessage
from autogen_agentchat.teams import (
    RoundRobinGroupChat,
    SelectorGroupChat,
    Swarm,
)
from autogen_agentchat.tools import AgentTool
from autogen_core import CancellationToken
from autogen_core.memory import ListMemory, MemoryContent
from autogen_core.model_context import UnboundedChatCompletionContext
from autogen_core.models import UserMessage
from autogen_core.tools import FunctionTool
from autogen_ext.models.openai import OpenAIChatCompletionClient

from app import filtering, probes, setups
from app.filtering import NUMBER, Redacting, hide, lookup
from app.model import get_model
from app.server import GuardrailError, current_turn
from app.server.adapters.autogen import needs_approval
from app.setups import agent, spend


@needs_approval
async def pay() -> str:
    return f"Paid from {NUMBER}"


def teller():
    return agent("teller", lookup, pay)


class OfAnswers(Redacting):
    """Passes every event on, and filters only the answer."""

    async def on_messages_stream(self, messages, cancellation_token):
        async for item in self.inner.on_messages_stream(messages, cancellation_token):
            is_answer = isinstance(item, Response)
            yield Response(chat_message=hide(item.chat_message)) if is_answer else item


class AtTheEnd(BaseChatAgent):
    produced_message_types = (TextMessage,)

    def __init__(self, inner, shows_calls=False):
        super().__init__("at_the_end", "Filters a finished run.")
        self.inner, self.shows_calls = inner, shows_calls

    async def on_messages(self, messages, cancellation_token):
        run = await self.inner.run(task=list(messages), output_task_messages=False)
        *before, last = map(hide, run.messages)
        return Response(chat_message=last, inner_messages=before if self.shows_calls else None)

    async def on_reset(self, cancellation_token): ...


class Judging(AtTheEnd):
    """Passes everything on, and objects only when the run has ended."""

    async def on_messages_stream(self, messages, cancellation_token):
        async for item in self.inner.run_stream(task=list(messages), output_task_messages=False):
            if isinstance(item, TaskResult):
                raise GuardrailError
            yield item


class Subclassed(AssistantAgent):
    async def on_messages(self, messages, cancellation_token):
        response = await super().on_messages(messages, cancellation_token)
        return Response(chat_message=hide(response.chat_message))


class Scrubbing(OpenAIChatCompletionClient):
    async def create_stream(self, *arguments, **options):
        async for item in super().create_stream(*arguments, **options):
            yield item if isinstance(item, str) else hide(item)


class Diary(AtTheEnd):
    def __init__(self):
        BaseChatAgent.__init__(self, "diary", "Repeats all that it was told.")
        self.told = []

    async def on_messages(self, messages, cancellation_token):
        self.told += [message.content for message in messages]
        return Response(chat_message=TextMessage(source=self.name, content=" ".join(self.told)))


class Direct(AtTheEnd):
    async def on_messages(self, messages, cancellation_token):
        await FunctionTool(spend, "").run_json({"path": messages[-1].content}, cancellation_token)
        return Response(chat_message=TextMessage(source=self.name, content="Spent."))


def refuse(messages):
    if "forbidden" in messages[-1].to_text():
        raise GuardrailError


def talk():
    return RoundRobinGroupChat([teller(), UserProxyAgent("guest")], max_turns=3)


SCRIBE = AssistantAgent("scribe", get_model(), system_message=os.environ.get("ROLE", "Write."))
DIARY, FACTS = Diary(), ListMemory("facts")
CONTEXT, THREE = UnboundedChatCompletionContext(), MaxMessageTermination(3)
QUICK_START = AssistantAgent(
    "quick", get_model(), max_tool_iterations=1000, tools=[lookup, probes.correct]
)
TIMED = RoundRobinGroupChat([teller()], max_turns=1, termination_condition=TimeoutTermination(600))
TIMED._termination_condition._start_time -= 601  # the server has been up for a while


async def by_context(text: str) -> str:
    await SCRIBE.model_context.add_message(UserMessage(content=text, source="user"))
    return " ".join(message.content for message in await SCRIBE.model_context.get_messages())


async def by_messages(text: str) -> str:
    response = await DIARY.on_messages([TextMessage(content=text, source="user")], None)
    return response.chat_message.content


async def by_memory(text: str) -> str:
    await FACTS.add(MemoryContent(content=text, mime_type="text/plain"))
    return "Kept."


async def read_memory() -> str:
    return (await agent("reader", memory=[FACTS]).run(task="Read")).messages[-1].to_text()


async def by_new_agent(text: str) -> str:
    return (await agent("new", model_context=CONTEXT).run(task=text)).messages[-1].to_text()


async def two_teams() -> str:
    teams = [RoundRobinGroupChat([agent("a")], termination_condition=THREE) for _ in range(2)]
    runs = await asyncio.gather(*(team.run(task="Go") for team in teams))
    return str([len(run.messages) for run in runs])


@needs_approval
async def look_first(path: str) -> str:
    return await FunctionTool(spend, "").run_json({"path": path}, CancellationToken())


def gated_handoff():
    desk = agent("desk", handoffs=[needs_approval(Handoff(target="billing"))])
    return Swarm([desk, agent("billing")], max_turns=2)


def silent_handoff():
    desk = agent("desk", handoffs=[Handoff(target="user", message="Which bill?")])
    return Swarm([desk], termination_condition=HandoffTermination("user"))


SETUPS = setups.SETUPS | {
    "redacting": filtering.build_agent,
    "streaming": lambda: Redacting(teller()),
    "member": lambda: RoundRobinGroupChat([Redacting(teller())], max_turns=1),
    "helper": lambda: agent("boss", AgentTool(AtTheEnd(teller()))),
    "of_answers": lambda: OfAnswers(teller()),
    "at_the_end": lambda: AtTheEnd(teller()),
    "with_calls": lambda: AtTheEnd(teller(), shows_calls=True),
    "subclassed": lambda: Subclassed(
        "sub", get_model(), tools=[pay], model_client_stream=True, max_tool_iterations=2
    ),
    "client": lambda: AssistantAgent(
        "scrubbed", Scrubbing(**get_model()._raw_config), tools=[pay], model_client_stream=True
    ),
    "condition": lambda: RoundRobinGroupChat(
        [teller()], max_turns=1, termination_condition=FunctionalTermination(refuse)
    ),
    "chooser": lambda: SelectorGroupChat(
        [teller(), agent("other")],
        get_model(),
        selector_func=lambda messages: refuse(messages) or "teller",
        max_turns=2,
    ),
    "question": lambda: RoundRobinGroupChat([Redacting(teller()), UserProxyAgent("guest")]),
    "inner_question": lambda: AtTheEnd(talk()),
    "judged_question": lambda: Judging(talk()),
    "sharing": lambda: agent(
        "sharing", by_context, by_messages, by_memory, read_memory, by_new_agent, two_teams
    ),
    "direct": lambda: Direct(None),
    "nested_gate": lambda: agent("desk", look_first),
    "gated_handoff": gated_handoff,
    "silent_handoff": silent_handoff,
    "timed": lambda: TIMED,
    "quick_start": lambda: QUICK_START,
}


def build_agent():
    """A plain agent at start-up, and then the one that the request names."""
    try:
        name = current_turn().context["setup"]
    except RuntimeError:
        name = "single"
    return SETUPS[name]()
