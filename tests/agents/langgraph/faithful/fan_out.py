"""Nodes that run at once: one is cached, one answers, and one asks. Its history is a transcript."""

from typing import Annotated, TypedDict

from langchain.messages import SystemMessage
from langgraph.cache.memory import InMemoryCache
from langgraph.channels.transcript import TranscriptChannel
from langgraph.graph import START, StateGraph
from langgraph.types import CachePolicy, interrupt

from app.model import get_model
from app.oracle import Ask, Respond, ran

SETTINGS = {"stream_text": "live"}  # or the greeting would wait for the last node


class State(TypedDict):
    messages: Annotated[list, TranscriptChannel]
    rate: int
    mood: str


def look_up(state):
    ran("look_up")
    return {"rate": 3}


def ask(state):
    return {"mood": interrupt("Which mood?")}


async def greet(state):
    return {"messages": [await get_model().ainvoke(state["messages"])]}


async def close(state):
    rules = SystemMessage(f"Be {state['mood']}. The rate is {state['rate']}.")
    return {"messages": [await get_model().ainvoke([rules, *state["messages"]])]}


def build_agent():
    graph = StateGraph(State).add_node(ask).add_node(greet).add_node(close)
    graph.add_node(look_up, cache_policy=CachePolicy(key_func=lambda state: "rate"))
    graph.add_edge(START, "look_up").add_edge("look_up", "ask").add_edge("look_up", "greet")
    return graph.add_edge(["ask", "greet"], "close").compile(cache=InMemoryCache())


CONVERSATION = [
    Ask("Hello", "Hi."),
    Respond("merry", "Three, hooray."),
    Ask("Again", "Hi again."),
    Respond("grave", "Three."),
]
