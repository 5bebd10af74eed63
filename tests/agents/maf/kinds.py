"""Kinds of agent on which a project's own tests must pass unchanged."""

from agent_framework import Agent, WorkflowBuilder, WorkflowContext, executor

from app.model import get_model
from app.ticket import Item, Ticket


def team():
    writer, editor = (Agent(get_model(), name=name) for name in ("writer", "editor"))
    return WorkflowBuilder(start_executor=writer).add_edge(writer, editor).build()


def orders():
    @executor
    async def describe(item: Item, context: WorkflowContext[str]) -> None:
        await context.send_message(item.name)

    writer = Agent(get_model(), name="writer")
    return WorkflowBuilder(start_executor=describe).add_edge(describe, writer).build()


AGENTS = {
    "structured": lambda: Agent(get_model(), default_options={"response_format": Ticket}),
    "team": team,
    "input": orders,
}
