from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.tools import AgentTool

from app import probes, refunding
from app.model import get_model
from app.server.adapters.autogen import needs_approval


def build_agent():
    helper = AssistantAgent("helper", get_model(), tools=[refunding.refund], max_tool_iterations=9)
    tools = [refunding.refund, needs_approval(probes.spend), AgentTool(helper)]
    return AssistantAgent("desk", get_model(), tools=tools, max_tool_iterations=9)
