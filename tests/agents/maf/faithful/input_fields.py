"""A workflow that starts from an object, asks a question, and keeps state between runs."""

from dataclasses import dataclass

from agent_framework import Executor, WorkflowBuilder, WorkflowContext, handler, response_handler

from app.oracle import Ask, Respond

BARE = "_inputs"


@dataclass
class Order:
    item: str
    count: int


INPUT = Order


class Till(Executor):
    sales = 0

    @handler
    async def take(self, order: Order, ctx: WorkflowContext) -> None:
        ctx.set_state("items", ctx.get_state("items", []) + [order.item] * order.count)
        await ctx.request_info(f"What is the price of {order.item}?", int)

    @response_handler
    async def sell(self, question: str, price: int, ctx: WorkflowContext[None, dict]) -> None:
        self.sales += price
        await ctx.yield_output({"items": ctx.get_state("items"), "sales": self.sales})


def build_agent():
    return WorkflowBuilder(start_executor=Till("till")).build()


CONVERSATION = [
    Ask({"item": "tea", "count": 2}),
    Ask({"item": "gin", "count": 1}, user="ben"),
    Respond(4),
    Respond(30, user="ben"),
    Ask({"item": "jam", "count": 1}),
    Respond(3),
]
