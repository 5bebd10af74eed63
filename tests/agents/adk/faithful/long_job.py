"""A loop of as many model calls as the prompt says. Each sees only the last, to be quick."""

from google.adk import Agent, Context, Workflow
from google.adk.workflow import node

from app.model import get_model


@node(rerun_on_resume=True)
async def repeat(ctx: Context, node_input: str) -> str:
    worker = Agent(name="worker", model=get_model())
    for _ in range(int(node_input)):
        await ctx.run_node(worker, "Go on")
    return "Finished."


def build_agent():
    return Workflow(name="job", edges=[("START", repeat)])
