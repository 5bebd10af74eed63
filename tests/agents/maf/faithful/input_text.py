"""A workflow that starts from text, and whose agent remembers earlier runs."""

from agent_framework import Agent, WorkflowBuilder, WorkflowContext, executor

from app.model import get_model
from app.oracle import Ask

BARE = "_inputs"


@executor
async def shout(text: str, ctx: WorkflowContext[str]) -> None:
    await ctx.send_message(text.upper())


def build_agent():
    poet = Agent(get_model(), "You are the POET.", name="poet")
    return WorkflowBuilder(start_executor=shout, output_from=[poet]).add_edge(shout, poet).build()


CONVERSATION = [Ask("cats", "Purr."), Ask("moles", "Dig.", user="ben"), Ask("dogs", "Woof.")]
