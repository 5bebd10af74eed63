"""Functions that need approval: a workflow's step, and one that only a running step names."""

from google.adk import Context, Workflow
from google.adk.workflow import node

from app.oracle import Approve, Ask, Deny, ran


def quote(node_input: str) -> int:
    return len(node_input)


@node(require_confirmation=True)
def charge(node_input: int) -> dict:
    ran("charge", amount=node_input)
    return {"charged": node_input}


@node(require_confirmation=True)
def ship(node_input: str) -> dict:
    ran("ship", to=node_input)
    return {"shipped": node_input}


@node(rerun_on_resume=True)
async def deliver(ctx: Context):
    return await ctx.run_node(ship, "home")


def build_agent():
    return Workflow(name="shop", edges=[("START", quote, charge, deliver)])


CONVERSATION = [Ask("Tea"), Approve(), Approve(), Ask("Bread"), Approve(), Deny()]
