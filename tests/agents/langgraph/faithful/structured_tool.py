"""An agent whose answer is an object, given as a tool call. A guard may answer in text."""

from langchain.agents import create_agent
from langchain.agents.middleware import before_agent
from langchain.agents.structured_output import ToolStrategy
from langchain.messages import AIMessage
from pydantic import BaseModel

from app.model import get_model
from app.oracle import Ask, Call


class Ticket(BaseModel):
    topic: str
    urgent: bool


@before_agent(can_jump_to=["end"])
def no_jokes(state, runtime):
    if "joke" in state["messages"][-1].text:
        return {"messages": [AIMessage("Tickets only.")], "jump_to": "end"}


def build_agent():
    return create_agent(get_model(), response_format=ToolStrategy(Ticket), middleware=[no_jokes])


CONVERSATION = [
    Ask("I paid twice", Call("Ticket", {"topic": "billing", "urgent": True})),
    Ask(
        "A typo",
        Call("Ticket", {"topic": "docs"}),
        Call("Ticket", {"topic": "docs", "urgent": False}),
    ),
]
