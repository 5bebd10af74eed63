"""A graph with no ToolNode, one of whose tools calls the other."""

from langchain_core.tools import tool
from langgraph.graph import END, START, MessagesState, StateGraph

from app import probes
from app.model import get_model

touch = tool(probes.touch)


@tool
async def tap(path: str) -> str:
    """Touch it by another name."""
    return await touch.ainvoke({"path": path})


def build_agent():
    tools = {"touch": touch, "tap": tap}
    model = get_model().bind_tools([*tools.values()])

    async def think(state):
        return {"messages": [await model.ainvoke(state["messages"])]}

    async def act(state):
        calls = state["messages"][-1].tool_calls
        return {"messages": [await tools[call["name"]].ainvoke(call) for call in calls]}

    graph = StateGraph(MessagesState).add_node(think).add_node(act)
    graph.add_edge(START, "think").add_edge("act", "think")
    graph.add_conditional_edges("think", lambda s: "act" if s["messages"][-1].tool_calls else END)
    return graph.compile()
