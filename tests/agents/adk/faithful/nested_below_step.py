"""The pipeline below an agent that is itself a step."""

from google.adk.agents import SequentialAgent

from app.faithful.nested_groups import front


def build_agent():
    return SequentialAgent(name="outer", sub_agents=[front()])
