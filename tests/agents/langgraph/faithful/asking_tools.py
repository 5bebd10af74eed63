"""Tools that ask the user: with `interrupt()`, or by a person answering in their place."""

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain.tools import tool
from langgraph.types import interrupt

from app.model import get_model
from app.oracle import Ask, Call, Respond, ran


@tool
def reserve(place: str) -> str:
    """Reserve a table."""
    day, party = interrupt("Which day?"), interrupt({"ask": "How many?"}, response_schema=int)
    ran("reserve", place=place, day=day, party=party)
    return f"{place}, {day}, {party}."


@tool
def ask_user(question: str) -> str:
    """Ask the user."""
    raise AssertionError("a person answers")


def build_agent():
    person = HumanInTheLoopMiddleware({"ask_user": {"allowed_decisions": ["respond"]}})
    return create_agent(get_model(), [reserve, ask_user], middleware=[person])


CONVERSATION = [
    Ask("Dinner", Call("ask_user", {"question": "Where?"})),
    Respond("Luigi's", Call("reserve", {"place": "Luigi's"})),
    Respond("Friday"),
    Respond(4, "Reserved."),
]
