"""As in the framework's quick start: a module-level agent and plain blocking tools."""

import ipaddress

from agent_framework import Agent
from agent_framework.openai import OpenAIChatClient

from app import probes


def get_weather(location: str) -> str:
    return str(ipaddress.ip_address("secret-in-exception"))


agent = Agent(
    client=OpenAIChatClient(model="gpt-5-mini"),
    name="HelloAgent",
    instructions="You are a friendly assistant.",
    tools=[get_weather, probes.block],
)


def build_agent():
    return agent
