"""An agent whose tool asks another agent."""

from agent_framework import Agent

from app.model import get_model


async def consult(question: str) -> str:
    """Ask the expert."""
    return (await Agent(client=get_model(), name="expert").run(question)).text


def build_agent():
    return Agent(client=get_model(), instructions="You are under test.", tools=[consult])
