from agent_framework import create_harness_agent, tool
from agent_framework.openai import OpenAIChatClient

from app.faithful.review import extend, find, refund

__all__ = ["extend"]


def build_agent():
    client = OpenAIChatClient(model="large")
    # This client changes a tool's schema in place, so it gets one that no other agent has.
    tools = [tool(refund.func, approval_mode="always_require"), find]
    return create_harness_agent(client, tools=tools, disable_web_search=True)
