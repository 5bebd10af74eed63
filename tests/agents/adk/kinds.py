"""Kinds of agent on which a project's own tests must pass unchanged."""

from google.adk.agents import Agent, SequentialAgent
from google.adk.workflow import START, Workflow

from app.model import get_model
from app.ticket import Item, Ticket, today


def agent(name, **options):
    return Agent(name=name, model=get_model(), **options)


def describe(node_input: Item):
    return node_input.name


AGENTS = {
    "structured": agent("filer", output_schema=Ticket),
    "with_tools": agent("filer", output_schema=Ticket, tools=[today]),
    "team": SequentialAgent(name="desk", sub_agents=[agent("writer"), agent("editor")]),
    "input": Workflow(name="orders", edges=[(START, describe, agent("writer"))]),
}
