import asyncio

from google.adk.agents import Agent, SequentialAgent
from google.adk.apps import App
from google.adk.integrations.openai import OpenAILlm
from google.adk.runners import InMemoryRunner
from handing import WAYS

heard = []
helper = InMemoryRunner(Agent(name="helper", model=OpenAILlm(model="gpt-5")))


def hand_over(text: str) -> str:
    async def tell():
        heard.append((await helper.run_debug(text, quiet=True))[-1].content.parts[0].text)

    try:
        WAYS["pool"](lambda: asyncio.run(tell()))
    except Exception as error:
        heard.append(str(error))
    return "Asked."


step = Agent(name="step", model=OpenAILlm(model="gpt-5"), tools=[hand_over])
agent = App(name="desk", root_agent=SequentialAgent(name="steps", sub_agents=[step]))


async def check(ask):
    events = await InMemoryRunner(app=agent).run_debug("I am Ana", quiet=True)
    assert [event.author for event in events] == ["step"]
    assert "your first message" in await ask("I am Bo")
    assert not agent.root_agent.rerun_on_resume

    class Later(SequentialAgent):
        pass

    assert Later(name="later").rerun_on_resume is False
    for user in ("bo", "cy"):
        await ask(f'call hand_over {{"text": "I am {user}"}}', user=user)
    assert "your first message" in heard[0] and "another caller's data" in heard[1], heard
