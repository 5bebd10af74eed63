from agent_framework import create_harness_agent
from agent_framework.openai import OpenAIChatClient

from app.faithful.review import extend, find, refund

__all__ = ["extend"]


def build_agent():
    client = OpenAIChatClient(model="large")
    return create_harness_agent(client, tools=[refund, find], disable_web_search=True)
