"""A graph whose node returns the whole history, since `messages` has no reducer."""

from typing import TypedDict

from langgraph.graph import START, StateGraph

from app.model import get_model
from app.oracle import Ask


class State(TypedDict):
    messages: list


def talk(state):
    return {"messages": [*state["messages"], get_model().invoke(state["messages"])]}


def build_agent():
    return StateGraph(State).add_node(talk).add_edge(START, "talk").compile()


CONVERSATION = [Ask("One", "1"), Ask("Two", "2"), Ask("Three", "3", user="ben")]
