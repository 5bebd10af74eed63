from agent_framework import Agent

from app.model import get_model


def helper(name, **options):
    return Agent(get_model(), name=name, description=name, default_options=options).as_tool()


def build_agent():
    return Agent(get_model(), tools=[helper("brief", max_tokens=50), helper("free")])
