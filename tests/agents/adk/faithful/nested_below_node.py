"""The pipeline below an agent that is a workflow's node."""

from google.adk import Workflow

from app.faithful.nested_groups import front


def build_agent():
    return Workflow(name="flow", edges=[("START", front())])
