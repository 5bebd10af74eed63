import asyncio
from functools import cache

from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.teams import RoundRobinGroupChat
from autogen_core.models import UserMessage
from autogen_ext.models.openai import OpenAIChatCompletionClient
from handing import WAYS

client = OpenAIChatCompletionClient(model="gpt-4o")
agent = {name: AssistantAgent(name, client) for name in ("run", "loaded")}
agent["team"] = RoundRobinGroupChat([AssistantAgent("member", client)], max_turns=1)
cached = []


async def with_example():
    if not cached:
        cached.append(AssistantAgent("briefed", client))
        await cached[0].model_context.add_message(UserMessage(content="Example", source="user"))
    return cached[0]


@cache
def late(name):
    made = AssistantAgent("late", OpenAIChatCompletionClient(model="gpt-4o"))
    return RoundRobinGroupChat([made], max_turns=1) if "team" in name else made


async def tell(name: str, text: str) -> str:
    return (await late(name).run(task=text)).messages[-1].content


def hand_over(text: str) -> str:
    return WAYS["thread"](lambda: asyncio.run(tell("threaded", text)))


agent["briefed"] = with_example
agent["caller"] = AssistantAgent("caller", client, tools=[tell, hand_over])


async def check(ask):
    await agent["loaded"].model_context.add_message(UserMessage(content="I am Ana", source="user"))
    for name in ("run", "team"):
        await agent[name].run(task="I am Ana")
    assert '"Example"' in await ask("I am Bo", agent="briefed")
    for name in ("run", "loaded", "team"):
        assert "your first message" in (said := await ask("I am Bo", agent=name)), (name, said)
        said = (await agent[name].run(task="Who?")).messages[-1].content
        assert '1 earlier from you; the first was "I am Ana"' in said, (name, said)
    await with_cached_ones(ask)


async def with_cached_ones(ask):
    call = 'call tell {"name": "%s", "text": "I am Bo"}'
    for name in ("a route's", "a route's team"):
        await tell(name, "I am Ana")
        assert "your first message" in (said := await ask(call % name, agent="caller")), said
        assert 'first was "I am Ana"' in await tell(name, "Who?")
    for name in ("a tool's", "a tool's team"):
        await ask(call % name, agent="caller")
        assert "your first message" in (said := await tell(name, "I am Ana")), said
        assert 'first was "I am Ana"' in await tell(name, "Who?")
        assert "your first message" in await ask(call % name, agent="caller")
    call = 'call hand_over {"text": "I am %s"}'
    assert "your first message" in await ask(call % "Bo", agent="caller", user="bo")
    assert "copy_context" in (said := await ask(call % "Cy", agent="caller", user="cy")), said
