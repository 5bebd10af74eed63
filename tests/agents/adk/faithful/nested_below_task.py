"""The pipeline below an agent that was given a task."""

from app.faithful.nested_groups import agent, front


def build_agent():
    return agent("boss", sub_agents=[front(mode="task")])
