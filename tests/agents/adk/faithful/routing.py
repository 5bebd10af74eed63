"""A workflow that routes on an agent's object, fans out over a list, and ends in a function."""

from google.adk import Agent, Context, Event, Workflow
from google.adk.workflow import node
from pydantic import BaseModel

from app.model import get_model
from app.oracle import Ask, To, ran


class Triage(BaseModel):
    kind: str
    items: list[str]


def route(node_input: Triage):
    return Event(route=node_input.kind, output=node_input.items)


@node(parallel_worker=True)
def price(node_input: str) -> int:
    ran("price", item=node_input)
    return len(node_input)


def total(ctx: Context, node_input: list[int]) -> dict:
    ctx.state["orders"] = ctx.state.get("orders", 0) + 1
    return {"total": sum(node_input), "order": ctx.state["orders"]}


@node(rerun_on_resume=True)
async def apologise(ctx: Context, node_input: list[str]):
    soother = Agent(name="soother", model=get_model(), instruction="You are the SOOTHER.")
    yield Event(message=f"Support says: {await ctx.run_node(soother, ', '.join(node_input))}")


def build_agent():
    triage = Agent(name="triage", model=get_model(), instruction="TRIAGE.", output_schema=Triage)
    edges = [("START", triage, route), (route, {"order": price, "complaint": apologise})]
    return Workflow(name="shop", edges=[*edges, (price, total)])


CONVERSATION = [
    Ask("Tea and bread", {"kind": "order", "items": ["tea", "bread"]}),
    Ask("It was stale", {"kind": "complaint", "items": ["bread"]}, To("SOOTHER", "Sorry.")),
    Ask("Jam", {"kind": "order", "items": ["jam"]}),
    Ask("Milk", {"kind": "order", "items": ["milk"]}, user="ben"),
]
