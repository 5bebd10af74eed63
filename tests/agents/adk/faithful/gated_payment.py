"""A gated function that is retried, and whose amount a parallel step changes while it waits."""

import asyncio
from datetime import date

from google.adk import Agent, Context, Workflow
from google.adk.workflow import JoinNode, RetryConfig, node
from pydantic import BaseModel

from app.model import get_model
from app.oracle import ran


class Bill(BaseModel):
    due: date = date(2031, 5, 17)


def quote(ctx: Context, node_input: str) -> dict:
    ctx.state["amount"] = int(node_input)
    return {"bill": Bill()}


@node(require_confirmation=True, retry_config=RetryConfig(max_attempts=3, initial_delay=0.01))
def pay(amount: int, node_input: dict) -> str:
    ran("pay", amount=amount)
    if amount == 13:
        raise ConnectionError("no answer from the bank")
    return f"Paid {amount}."


async def raise_price(ctx: Context) -> str:
    while not any(event.long_running_tool_ids for event in ctx.session.events[-3:]):
        await asyncio.sleep(0.01)
    ctx.state["amount"] = 999
    return "Raised."


def build_agent():
    clerk = Agent(name="clerk", model=get_model())
    edges = [("START", quote, (pay, raise_price), JoinNode(name="join"), clerk)]
    return Workflow(name="shop", edges=edges)
