"""The pipeline as a workflow's node."""

from google.adk import Workflow

from app.faithful.nested_groups import pipeline


def build_agent():
    return Workflow(name="flow", edges=[("START", pipeline())])
