"""An agent whose tool asks another agent."""

from strands import Agent, tool

from app.model import get_model


@tool
async def consult(question: str) -> str:
    """Ask the expert."""
    expert = Agent(name="expert", model=get_model(), callback_handler=None)
    return str(await expert.invoke_async(question)).strip()


def build_agent():
    return Agent(model=get_model(), system_prompt="You are under test.", tools=[consult])
