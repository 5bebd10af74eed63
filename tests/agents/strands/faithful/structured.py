"""An agent whose answer is an object."""

from pydantic import BaseModel
from strands import Agent

from app.model import get_model
from app.oracle import Ask, Call


class Ticket(BaseModel):
    topic: str
    urgent: bool


def build_agent():
    return Agent(model=get_model(), system_prompt="File a ticket.", structured_output_model=Ticket)


CONVERSATION = [
    Ask("I was billed twice", Call("Ticket", {"topic": "billing", "urgent": True})),
    Ask(
        "And my lamp flickers",
        Call("Ticket", {"topic": "lamp"}),
        Call("Ticket", {"topic": "lamp", "urgent": False}),
    ),
    Ask("One more", "It is about a door.", Call("Ticket", {"topic": "door", "urgent": False})),
]
