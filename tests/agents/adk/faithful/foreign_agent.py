"""An agent that keeps a history of its own, served as a tool."""

from google.adk.agents import Agent
from google.adk.agents.langgraph_agent import LangGraphAgent
from google.adk.tools.agent_tool import AgentTool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph

from app.model import get_model
from app.oracle import Ask, Call

REQUIRES = ["langgraph"]


def echo(state: MessagesState):
    return {"messages": [("ai", f"I have heard {[each.text for each in state['messages']]}")]}


def build_agent():
    graph = StateGraph(MessagesState).add_node(echo).add_edge(START, "echo")
    parrot = LangGraphAgent(name="parrot", graph=graph.compile(checkpointer=InMemorySaver()))
    return Agent(name="keeper", model=get_model(), tools=[AgentTool(parrot)])


CONVERSATION = [
    Ask("Teach it", Call("parrot", {"request": "my secret"}), "It knows."),
    Ask("Ask it", Call("parrot", {"request": "hello"}), "It spoke.", user="ben"),
]
