"""An agent whose tool asks another agent."""

from langchain.agents import create_agent

from app.model import get_model


async def consult(question: str) -> str:
    """Ask the expert."""
    done = await create_agent(get_model(), name="expert").ainvoke({"messages": [question]})
    return done["messages"][-1].text


def build_agent():
    return create_agent(get_model(), system_prompt="You are under test.", tools=[consult])
