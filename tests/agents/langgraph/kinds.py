"""Kinds of agent on which a project's own tests must pass unchanged."""

from typing import TypedDict

from langchain.agents import create_agent
from langchain.agents.structured_output import ProviderStrategy, ToolStrategy
from langgraph.graph import START, MessagesState, StateGraph

from app.model import get_model
from app.ticket import Ticket, today


class Topic(TypedDict):
    topic: str


class Order(TypedDict):
    topic: str
    audience: str
    words: int


def graph(state, *steps):
    nodes = [(f"step{number}", step) for number, step in enumerate(steps)]
    return StateGraph(state).add_sequence(nodes).add_edge(START, "step0").compile()


async def write(state):
    return {"topic": (await get_model().ainvoke(f"{state}")).text}


AGENTS = {
    "structured": create_agent(get_model(), [today], response_format=ProviderStrategy(Ticket)),
    "by_tool": create_agent(get_model(), [today], response_format=ToolStrategy(Ticket)),
    "team": graph(MessagesState, create_agent(get_model()), create_agent(get_model())),
    "input": graph(Order, write),
    "no_model": graph(Topic, lambda state: {"topic": state["topic"].upper()}),
}
