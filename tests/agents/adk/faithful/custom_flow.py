"""A BaseAgent of the owner's that decides in code which agent runs next."""

from google.adk.agents import Agent, BaseAgent

from app.model import get_model
from app.oracle import Ask, To


class StoryFlow(BaseAgent):
    async def _run_async_impl(self, ctx):
        teller, judge = self.sub_agents
        for agent in (teller, judge):
            async for event in agent.run_async(ctx):
                yield event
        if ctx.session.state["tone"] == "sad":
            async for event in teller.run_async(ctx):
                yield event


def build_agent():
    teller = Agent(name="teller", model=get_model(), instruction="You are the TELLER.")
    judge = Agent(name="judge", model=get_model(), instruction="JUDGE the tone.", output_key="tone")
    return StoryFlow(name="flow", sub_agents=[teller, judge])


CONVERSATION = [
    Ask("A story", To("TELLER", "It sank.", "It floated."), To("JUDGE", "sad")),
    Ask("Another", To("TELLER", "It flew."), To("JUDGE", "glad")),
]
