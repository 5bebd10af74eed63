"""The shapes that LangChain's and LangGraph's quick starts have: sync, with no middleware."""

import operator
import os
from typing import Annotated, TypedDict

from langchain.agents import create_agent
from langchain.messages import AnyMessage, SystemMessage, ToolMessage
from langchain.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, StateGraph

from app import probes
from app.model import get_model


@tool
def divide(a: int, b: int) -> float:
    """Divide."""
    return a / b


TOOLS = {each.name: each for each in [divide, *map(tool, [probes.count, probes.block])]}


class State(TypedDict):
    messages: Annotated[list[AnyMessage], operator.add]
    rounds: int


def think(state):
    model = get_model().bind_tools(list(TOOLS.values()))
    rounds = state.get("rounds", 0) + 1
    reply = model.invoke([SystemMessage(f"round {rounds}"), *state["messages"]])
    return {"messages": [reply], "rounds": rounds}


def act(state):
    results = [
        ToolMessage(TOOLS[call["name"]].invoke(call["args"]), tool_call_id=call["id"])
        for call in state["messages"][-1].tool_calls
    ]
    return {"messages": results}


def build_agent():
    if os.environ.get("PREBUILT"):
        return create_agent("openai:any", system_prompt="Be brief.", checkpointer=InMemorySaver())
    graph = StateGraph(State).add_node(think).add_node(act).add_edge(START, "think")
    graph.add_conditional_edges("think", lambda s: "act" if s["messages"][-1].tool_calls else END)
    return graph.add_edge("act", "think").compile()
