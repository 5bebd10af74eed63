"""A generator tool."""

from google.adk.agents import Agent
from google.adk.events import Event

from app.model import get_model


async def scan(name: str):
    """Scan a book."""
    yield Event(message=f"{name} 1", partial=True)
    yield Event(message=f"{name} 2", partial=True)
    yield "Scanned."


def build_agent():
    return Agent(name="reader", model=get_model(), tools=[scan])
