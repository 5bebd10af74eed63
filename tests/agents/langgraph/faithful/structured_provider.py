"""An agent whose answer is an object, in the provider's own format."""

from langchain.agents import create_agent
from langchain.agents.structured_output import ProviderStrategy
from pydantic import BaseModel

from app.model import get_model
from app.oracle import Ask


class Ticket(BaseModel):
    topic: str
    urgent: bool


def build_agent():
    return create_agent(get_model(), response_format=ProviderStrategy(Ticket))


CONVERSATION = [
    Ask("I paid twice", {"topic": "billing", "urgent": True}),
    Ask("A typo", {"topic": "docs", "urgent": False}),
]
