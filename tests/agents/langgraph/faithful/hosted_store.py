"""Compiled with no store, since LangGraph's own server supplies one."""

from langgraph.graph import START, MessagesState, StateGraph
from langgraph.store.base import BaseStore


def count(state: MessagesState, store: BaseStore):
    item = store.get(("visits",), "n")
    visits = item.value["n"] + 1 if item else 1
    store.put(("visits",), "n", {"n": visits})
    return {"messages": [("ai", f"visit {visits}")]}


def build_agent():
    return StateGraph(MessagesState).add_node(count).add_edge(START, "count").compile()
