"""Sends the model only the prompt and the latest call, so that a long job is quick."""

from strands import Agent, tool
from strands.hooks import BeforeModelCallEvent

from app.model import get_model


@tool
async def step() -> str:
    """Take a step."""
    return "Done."


def forget(event: BeforeModelCallEvent):
    del event.agent.messages[1:-2]


def build_agent():
    return Agent(get_model(), tools=[step], hooks=[forget])
