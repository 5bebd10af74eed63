"""Kinds of agent on which a project's own tests must pass unchanged."""

from strands import Agent, tool
from strands.multiagent import GraphBuilder, Swarm

from app.model import get_model
from app.ticket import Ticket, today


def graph():
    builder = GraphBuilder()
    for name in "writer", "editor":
        builder.add_node(Agent(get_model()), name)
    builder.add_edge("writer", "editor")
    return builder.build()


AGENTS = {
    "structured": lambda: Agent(get_model(), tools=[tool(today)], structured_output_model=Ticket),
    "graph": graph,
    "swarm": lambda: Swarm([Agent(get_model(), name=name) for name in ("triage", "billing")]),
}
