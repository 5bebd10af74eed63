from agents import Agent

from app.model import get_model


def build_agent():
    return Agent(name="Probe", model=get_model(), instructions="You have no tools.")
