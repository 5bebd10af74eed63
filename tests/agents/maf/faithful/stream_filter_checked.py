"""That filter on the member of a workflow, with text held back until it has run."""

from agent_framework import WorkflowBuilder

from app.faithful import stream_filter

SETTINGS = {"stream_text": "checked"}


def build_agent():
    return WorkflowBuilder(start_executor=stream_filter.build_agent()).build()
