"""A global agent whose gated tool writes state, and which can fail before its next model call."""

from strands import Agent, ToolContext, tool
from strands.hooks import AfterToolsEvent
from strands.vended_interventions.hitl import HumanInTheLoop

from app.model import get_model


@tool(context=True)
def tally(tool_context: ToolContext) -> str:
    """Count one more."""
    count = (tool_context.agent.state.get("count") or 0) + 1
    tool_context.agent.state.set("count", count)
    return str(count)


def fail_at_first(event: AfterToolsEvent):
    if "{'text': '1'}" in str(event.message):
        raise RuntimeError("The audit log is down.")


agent = Agent(get_model(), tools=[tally], interventions=[HumanInTheLoop()], hooks=[fail_at_first])


def build_agent():
    return agent
