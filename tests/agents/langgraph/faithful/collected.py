"""Subgraphs that each give their own findings, which the parent adds up."""

import operator
from typing import Annotated, TypedDict

from langgraph.graph import START, MessagesState, StateGraph

from app.oracle import Ask


class Findings(TypedDict):
    found: list[str]


class Collected(MessagesState):
    found: Annotated[list[str], operator.add]


def part(name, state, **schemas):
    builder = StateGraph(state, **schemas).add_node("look", lambda _: {"found": [name]})
    return builder.add_edge(START, "look").compile()


def report(state):
    return {"messages": [("ai", " ".join(state["found"]))]}


def build_agent():
    steps = [
        ("replaces", part("left", Findings)),
        ("starts_empty", part("right", Collected, input_schema=MessagesState)),
        report,
    ]
    return StateGraph(Collected).add_sequence(steps).add_edge(START, "replaces").compile()


CONVERSATION = [Ask("Look"), Ask("Again"), Ask("Once more")]
