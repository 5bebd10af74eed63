from agents import Agent, function_tool

from app import probes, refunding
from app.model import get_model


def build_agent():
    refund = function_tool(refunding.refund)
    helper = Agent(name="Helper", model=get_model(), tools=[refund]).as_tool("helper", "Helps.")
    spend = function_tool(probes.spend, needs_approval=True)
    return Agent(name="Desk", model=get_model(), tools=[refund, spend, helper])
