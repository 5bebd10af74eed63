"""LangChain's two ways to show the model every error of a tool."""

from langchain.agents import create_agent
from langchain.agents.middleware import ModelRetryMiddleware, ToolRetryMiddleware
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

from app.model import get_model


def explode() -> str:
    """Fail in a library."""
    return str(int("swordfish"))


def correct() -> str:
    """Say what is wrong."""
    raise ValueError("Write the day as YYYY-MM-DD.")


def talk(state):
    return {"messages": [get_model().bind_tools([explode, correct]).invoke(state["messages"])]}


def build_agent():
    retries = [
        ToolRetryMiddleware(max_retries=0),
        ModelRetryMiddleware(max_retries=0, retry_on=(Exception,)),
    ]
    graph = StateGraph(MessagesState).add_node(talk).add_edge("tools", "talk")
    graph.add_node("tools", ToolNode([explode, correct], handle_tool_errors=True))
    graph.add_node("retry", create_agent(get_model(), [explode, correct], middleware=retries))
    graph.add_conditional_edges(START, lambda state: state["messages"][-1].text)
    return graph.add_conditional_edges("talk", tools_condition).compile()
