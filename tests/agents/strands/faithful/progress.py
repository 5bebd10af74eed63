"""A generator tool, beside a helper whose events are no progress."""

import asyncio

from strands import Agent, tool

from app.model import get_model


@tool
async def scan(name: str):
    """Scan a book."""
    yield f"{name} 1"
    yield f"{name} 2"
    await asyncio.sleep(0.01)
    yield "Scanned."


def build_agent():
    return Agent(model=get_model(), tools=[scan, Agent(model=get_model(), name="ask").as_tool()])
