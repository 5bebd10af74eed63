"""An agent whose tool asks another agent."""

from google.adk.agents import Agent
from google.adk.tools.agent_tool import AgentTool

from app.model import get_model


def build_agent():
    expert = Agent(name="consult", description="Ask the expert.", model=get_model())
    return Agent(
        name="assistant",
        model=get_model(),
        instruction="You are under test.",
        tools=[AgentTool(expert)],
    )
