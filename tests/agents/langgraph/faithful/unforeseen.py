"""Helpers with a filter: one that a tool builds, and one that start-up can see."""

from langchain.agents import create_agent

from app.faithful import late_filter
from app.model import get_model

clerk = late_filter.agent(late_filter.hide)


async def forward() -> str:
    """Ask the clerk."""
    return (await clerk.ainvoke({"messages": ["Pay"]}))["messages"][-1].text


async def delegate() -> str:
    """Ask the helper."""
    helper = late_filter.agent(late_filter.hide)
    return (await helper.ainvoke({"messages": ["Pay"]}))["messages"][-1].text


def build_agent():
    return create_agent(get_model(), [delegate, forward])
