from google.adk.agents import Agent
from google.adk.tools import FunctionTool
from google.adk.tools.agent_tool import AgentTool

from app import probes, refunding
from app.model import get_model


def build_agent():
    helper = AgentTool(Agent(name="helper", model=get_model(), tools=[refunding.refund]))
    spend = FunctionTool(probes.spend, require_confirmation=True)
    return Agent(name="desk", model=get_model(), tools=[refunding.refund, spend, helper])
