from agent_framework import Agent, tool

from app import probes, refunding
from app.model import get_model


def build_agent():
    helper = Agent(client=get_model(), name="helper", tools=[refunding.refund]).as_tool()
    spend = tool(probes.spend, approval_mode="always_require")
    return Agent(client=get_model(), tools=[refunding.refund, spend, helper])
