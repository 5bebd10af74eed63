"""A hand-built loop that stops before its tools, and before a node that reads feedback."""

from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode

from app.model import get_model
from app.oracle import Approve, Ask, Call, Respond, ran


def refund(amount: int) -> str:
    """Pay an amount back."""
    ran("refund", amount=amount)
    return f"Refunded {amount}."


def talk(state):
    return {"messages": [get_model().bind_tools([refund]).invoke(state["messages"])]}


def route(state):
    answer = state["messages"][-1]
    return "tools" if answer.tool_calls else "feedback" if answer.text.endswith("?") else []


def build_agent():
    graph = StateGraph(MessagesState).add_node(talk).add_node("tools", ToolNode([refund]))
    graph.add_node("feedback", lambda state: None).add_edge("feedback", "talk")
    graph.add_edge(START, "talk").add_conditional_edges("talk", route).add_edge("tools", "talk")
    return graph.compile(interrupt_before=["tools", "feedback"])


CONVERSATION = [
    Ask("Refund me", "How much?"),
    Respond("Five", Call("refund", {"amount": 5})),
    Approve("Done."),
    Ask("Thanks", "Welcome."),
]
