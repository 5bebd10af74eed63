import asyncio

from strands import Agent
from strands.models.openai import OpenAIModel

agent = Agent(model=OpenAIModel(model_id="gpt-5"))


async def check(ask):
    attempts = agent._retry_strategy._max_attempts
    await agent.invoke_async("I am Ana")
    assert "your first message" in await ask("I am Bo")
    said = str(await asyncio.to_thread(agent, "Who?"))
    assert '1 earlier from you; the first was "I am Ana"' in said, said
    assert agent._retry_strategy._max_attempts == attempts
