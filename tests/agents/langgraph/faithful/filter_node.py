"""A graph whose later node filters. The prompt's first word may pick a node that answers alone."""

from langgraph.graph import START, MessagesState, StateGraph

from app.faithful.late_filter import ACCOUNT, agent, scrub
from app.model import get_model


class State(MessagesState):
    answer: str


def route(state):
    word = state["messages"][-1].text.split()[0]
    return word if word in ("elsewhere", "silent") else "agent"


def elsewhere(state):
    return {"answer": get_model().invoke(state["messages"]).text.replace(ACCOUNT, "[hidden]")}


def silent(state):
    get_model().invoke(state["messages"])


def build_agent():
    graph = StateGraph(State).add_node("agent", agent()).add_node(elsewhere).add_node(silent)
    graph.add_node("hide", lambda state: scrub(state["messages"])).add_edge("agent", "hide")
    return graph.add_conditional_edges(START, route).compile()
