from google.adk.agents import Agent

from app.model import get_model


def build_agent():
    return Agent(name="assistant", model=get_model(), instruction="You have no tools.")
