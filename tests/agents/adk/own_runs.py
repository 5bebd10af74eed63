from google.adk.agents import Agent, SequentialAgent
from google.adk.apps import App
from google.adk.integrations.openai import OpenAILlm
from google.adk.runners import InMemoryRunner

step = Agent(name="step", model=OpenAILlm(model="gpt-5"))
agent = App(name="desk", root_agent=SequentialAgent(name="steps", sub_agents=[step]))


async def check(ask):
    events = await InMemoryRunner(app=agent).run_debug("I am Ana", quiet=True)
    assert [event.author for event in events] == ["step"]
    assert "your first message" in await ask("I am Bo")
    assert not agent.root_agent.rerun_on_resume

    class Later(SequentialAgent):
        pass

    assert Later(name="later").rerun_on_resume is False
