"""Strands' steering by a model, which it asks without giving up the event loop."""

from strands import Agent, tool
from strands.vended_plugins.steering import LLMSteeringHandler

from app.model import get_model


@tool
def send() -> str:
    """Send the letter."""
    return "Sent."


def build_agent():
    return Agent(get_model(), tools=[send], plugins=[LLMSteeringHandler("You are the COACH.")])
