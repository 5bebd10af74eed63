"""A tool that builds a helper with a filter, which start-up cannot see."""

from langchain.agents import create_agent

from app.faithful import late_filter
from app.model import get_model


async def delegate() -> str:
    """Ask the helper."""
    helper = late_filter.agent(late_filter.hide)
    return (await helper.ainvoke({"messages": ["Pay"]}))["messages"][-1].text


def build_agent():
    return create_agent(get_model(), [delegate])
