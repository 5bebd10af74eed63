"""A tool that asks for a yes or no."""

from strands import Agent, ToolContext, tool

from app.model import get_model


@tool(context=True)
def wrap(tool_context: ToolContext) -> str:
    """Wrap a gift, if the user wants that."""
    return f"wrap={tool_context.interrupt('wrap', reason='Wrap it?')!r}"


def build_agent():
    return Agent(model=get_model(), tools=[wrap])
