from agent_framework import Agent

from app.model import get_model


def build_agent():
    return Agent(client=get_model(), instructions="You have no tools.")
