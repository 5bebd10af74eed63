"""A graph with no messages. Of its state's two texts, its code reads one."""

import operator
from typing import Annotated, TypedDict

from langgraph.graph import START, StateGraph
from langgraph.types import interrupt

from app.model import get_model
from app.oracle import Ask, Respond

BARE, TEXT_KEY = "_inputs", "topic"


class Draft(TypedDict):
    title: str
    topic: str
    published: Annotated[list[str], operator.add]


def write(state):
    return {"title": get_model().invoke(f"A title on {state['topic']}").text.upper()}


def publish(state):
    return {"published": [state["title"]] if interrupt("Publish it?") == "yes" else []}


def build_agent():
    return StateGraph(Draft).add_sequence([write, publish]).add_edge(START, "write").compile()


CONVERSATION = [
    Ask("cats", "Nine lives"),
    Ask("moles", "Underground", user="ben"),
    Respond("yes"),
    Respond("no", user="ben"),
    Ask({"topic": "dogs"}, "Good boy"),
    Respond("yes"),
]
