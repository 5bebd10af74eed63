import asyncio

from handing import WAYS
from strands import Agent, tool
from strands.models.openai import OpenAIModel

helper, outcomes = Agent(model=OpenAIModel(model_id="gpt-5")), []


@tool
def consult(way: str) -> str:
    """Ask the helper on another thread."""
    try:
        outcomes.append(str(WAYS[way](lambda: helper("I am Bo"))))
    except Exception as error:
        outcomes.append(str(error))
    return "Asked."


agent = Agent(model=OpenAIModel(model_id="gpt-5"), tools=[consult])


async def check(ask):
    attempts = agent._retry_strategy._max_attempts
    await agent.invoke_async("I am Ana")
    assert "your first message" in await ask("I am Bo")
    said = str(await asyncio.to_thread(agent, "Who?"))
    assert '1 earlier from you; the first was "I am Ana"' in said, said
    assert agent._retry_strategy._max_attempts == attempts
    await in_own_threads(ask)
    await in_tools_threads(ask)


async def in_own_threads(ask):
    for earlier, way in enumerate(("pool", "thread", "queue"), 2):
        WAYS[way](lambda way=way: agent.state.set("way", way))
        said = str(WAYS[way](lambda: agent("Who?")))
        assert f'{earlier} earlier from you; the first was "I am Ana"' in said, said
        assert agent.state.get("way") == way
    said = str(await asyncio.get_running_loop().run_in_executor(None, agent, "Who?"))
    assert '5 earlier from you; the first was "I am Ana"' in said, said
    assert "your first message" in await ask("I am Bo")


async def in_tools_threads(ask):
    for way in WAYS:
        await ask(f'call consult {{"way": "{way}"}}')
        assert "copy_context" in outcomes.pop(), way
    assert "your first message" in str(WAYS["pool"](lambda: helper("I am Ana")))
