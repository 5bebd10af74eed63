"""An agent whose answer is an object."""

from google.adk.agents import Agent
from pydantic import BaseModel

from app.model import get_model
from app.oracle import Ask

ANSWERS_IN_JSON = True


class Ticket(BaseModel):
    topic: str
    urgent: bool


def build_agent():
    return Agent(name="filer", model=get_model(), instruction="File it.", output_schema=Ticket)


CONVERSATION = [
    Ask("I was charged twice", {"topic": "billing", "urgent": True}),
    Ask("And the logo is ugly", {"topic": "design", "urgent": False}),
]
