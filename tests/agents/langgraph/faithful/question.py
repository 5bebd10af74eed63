"""A node that asks the user a question."""

from langchain_core.messages import SystemMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt

from app.model import get_model
from app.oracle import Ask, Respond


class State(MessagesState):
    city: str


def ask(state: State):
    return {"city": interrupt("Which city?")}


async def plan(state: State):
    rules = SystemMessage(f"Plan a trip. The city is {state['city']}.")
    return {"messages": [await get_model().ainvoke([rules, *state["messages"]])]}


def build_agent():
    return StateGraph(State).add_sequence([ask, plan]).add_edge(START, "ask").compile()


CONVERSATION = [
    Ask("Book a trip"),
    Respond("Porto", "Off to Porto."),
    Ask("And another"),
    Respond({"name": "Oslo", "nights": 2}, "Off to Oslo."),
]
