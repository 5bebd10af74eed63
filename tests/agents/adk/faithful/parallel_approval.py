"""Single-turn sub-agents that run at once, with slow tools that need approval."""

import asyncio

from google.adk.agents import Agent
from google.adk.tools import FunctionTool, request_input

from app.model import get_model
from app.oracle import Approve, Ask, Call, To, ran


async def book(item: str) -> str:
    """Book and pay for an item."""
    ran("book", item=item)
    await asyncio.sleep(0.3)  # the supplier confirms
    return f"Booked the {item}."


async def notify(text: str) -> str:
    """Send a message."""
    ran("notify", text=text)
    await asyncio.sleep(0.3)
    return "Sent."


def specialist(item: str) -> Agent:
    return Agent(
        name=item,
        mode="single_turn",
        model=get_model(),
        description=f"Books the {item}.",
        instruction=f"You book the {item.upper()}.",
        tools=[FunctionTool(book, require_confirmation=True), request_input],
    )


def build_agent():
    return Agent(
        name="lead",
        model=get_model(),
        instruction="You are the LEAD.",
        tools=[notify, FunctionTool(book, require_confirmation=True)],
        sub_agents=[specialist(item) for item in ("flight", "hotel", "car")],
    )


# One at a time: when several run at once, ADK alone books an item more than once.
CONVERSATION = [
    Ask("A car", Call("car", {"request": "Any"}), To("CAR", Call("book", {"item": "car"}))),
    Approve(To("CAR", "It is booked."), To("LEAD", "You have a car.")),
    Ask("Thanks", "You are welcome."),
]
