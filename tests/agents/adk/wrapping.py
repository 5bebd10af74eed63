"""A tool that asks for a yes or no."""

from google.adk.agents import Agent
from google.adk.tools import ToolContext

from app.model import get_model


def wrap(tool_context: ToolContext) -> str:
    """Wrap a gift, if the user wants that."""
    if not tool_context.tool_confirmation:
        tool_context.request_confirmation(hint="Wrap it?", payload={"paper": "red"})
        tool_context.actions.skip_summarization = True
        return "Asked."
    return f"wrap={tool_context.tool_confirmation.confirmed!r}"


def build_agent():
    return Agent(name="shop", model=get_model(), tools=[wrap])
