"""An agent whose tool asks another agent."""

from agents import Agent, Runner, function_tool

from app.model import get_model


@function_tool
async def consult(question: str) -> str:
    """Ask the expert."""
    return (await Runner.run(Agent(name="expert", model=get_model()), question)).final_output


def build_agent():
    return Agent(
        name="Desk", model=get_model(), instructions="You are under test.", tools=[consult]
    )
