"""The plain agent, given to create_app in every way."""

from langgraph.graph import START, MessagesState, StateGraph

from app.faithful.plain import build_agent as plain
from app.ways import add_scripts, ways

build_agent = ways(plain) | {
    "uncompiled": StateGraph(MessagesState).add_node("agent", plain()).add_edge(START, "agent")
}


def extend(app):
    add_scripts(app, plain, configured=lambda config: plain())
