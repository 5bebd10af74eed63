"""A node that runs an agent and then asks for a sign-off, so that LangGraph enters it twice."""

from langchain.agents import create_agent
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt

from app.model import get_model
from app.oracle import Ask, Call, Respond, ran


def look_up(topic: str) -> str:
    """Look a topic up."""
    ran("look_up", topic=topic)
    return "The moon."


def build_agent():
    writer = create_agent(get_model(), [look_up])

    def write(state):
        written = writer.invoke(state)
        ran("signed", by=interrupt("Who signs?"))
        return written

    return StateGraph(MessagesState).add_node(write).add_edge(START, "write").compile()


CONVERSATION = [
    Ask("Tides", Call("look_up", {"topic": "tides"}), "It is the moon."),
    Respond("Ana"),
    Ask("Shorter", "Moon."),
    Respond("Bo"),
]
