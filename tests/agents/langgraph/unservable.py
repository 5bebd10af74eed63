"""Each builder's name is a word that its refusal must have."""

import operator
from dataclasses import dataclass
from typing import Annotated, TypedDict

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from langgraph.cache.memory import InMemoryCache
from langgraph.channels.delta import DeltaChannel
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.store.memory import InMemoryStore

from app.model import get_model


class Overwritten(TypedDict):
    messages: list


class Added(MessagesState):
    notes: Annotated[list, operator.add]


class Deltas(MessagesState):
    log: Annotated[list, DeltaChannel(lambda old, new: old + list(new))]


@dataclass
class Context:
    user_id: str


def graph(state, node=lambda state: {}):
    return StateGraph(state).add_node("node", node).add_edge(START, "node")


BUILDERS = {
    "compile()": lambda: graph(MessagesState),
    "reducer": lambda: graph(Overwritten).compile(),
    "double": lambda: graph(Added, graph(Added).compile()).compile(),
    "DeltaChannel": lambda: graph(MessagesState, graph(Deltas).compile()).compile(),
    "InMemoryStore": lambda: create_agent(get_model(), store=InMemoryStore()),
    "cache": lambda: graph(MessagesState).compile(cache=InMemoryCache()),
    "interrupt_before": lambda: create_agent(get_model(), interrupt_before=["model"]),
    "context_schema": lambda: create_agent(get_model(), context_schema=Context),
    "conversation": lambda: create_agent(ChatOpenAI(model_kwargs={"conversation": "conv_1"})),
}
