from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.teams import RoundRobinGroupChat
from autogen_core.models import UserMessage
from autogen_ext.models.openai import OpenAIChatCompletionClient

client = OpenAIChatCompletionClient(model="gpt-4o")
agent = {name: AssistantAgent(name, client) for name in ("run", "loaded")}
agent["team"] = RoundRobinGroupChat([AssistantAgent("member", client)], max_turns=1)
cached = []


async def with_example():
    if not cached:
        cached.append(AssistantAgent("briefed", client))
        await cached[0].model_context.add_message(UserMessage(content="Example", source="user"))
    return cached[0]


agent["briefed"] = with_example


async def check(ask):
    await agent["loaded"].model_context.add_message(UserMessage(content="I am Ana", source="user"))
    for name in ("run", "team"):
        await agent[name].run(task="I am Ana")
    assert '"Example"' in await ask("I am Bo", agent="briefed")
    for name in ("run", "loaded", "team"):
        assert "your first message" in (said := await ask("I am Bo", agent=name)), (name, said)
        said = (await agent[name].run(task="Who?")).messages[-1].content
        assert '1 earlier from you; the first was "I am Ana"' in said, (name, said)
