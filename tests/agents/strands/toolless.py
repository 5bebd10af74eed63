from strands import Agent

from app.model import get_model


def build_agent():
    return Agent(model=get_model(), system_prompt="You have no tools.")
