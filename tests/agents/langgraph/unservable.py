"""Each builder's name is a word that its refusal must have."""

import operator
from dataclasses import dataclass
from typing import Annotated

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.pregel.remote import RemoteGraph
from langgraph.store.memory import InMemoryStore

from app.model import get_model


class Added(MessagesState):
    notes: Annotated[list, operator.add]


@dataclass
class Context:
    user_id: str


def graph(state, node=lambda state: {}):
    return StateGraph(state).add_node("node", node).add_edge(START, "node")


BUILDERS = {
    "no StateGraph": get_model,
    "No request can make": lambda: graph(list).compile(),
    "double": lambda: graph(Added, graph(Added).compile()).compile(),
    "extra `memory`": lambda: create_agent(get_model(), store=InMemoryStore()),
    "interrupt_before": lambda: graph(
        MessagesState, create_agent(get_model(), interrupt_before=["model"])
    ).compile(),
    "context=": lambda: create_agent(get_model(), context_schema=Context),
    "another server": lambda: graph(
        MessagesState, RemoteGraph("agent", url="http://127.0.0.1:1")
    ).compile(),
    "conversation": lambda: create_agent(ChatOpenAI(model_kwargs={"conversation": "conv_1"})),
}
