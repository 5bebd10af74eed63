"""Agents that end with no text, and a call that transfers beside a helper that pauses."""

from datetime import date

from google.adk.agents import Agent
from google.adk.tools import FunctionTool, ToolContext
from pydantic import BaseModel

from app.model import get_model
from app.oracle import ran


class Visit(BaseModel):
    day: date


def balance(tool_context: ToolContext) -> str:
    """Answer in the model's place."""
    tool_context.actions.skip_summarization = True
    return "You have 5."


def hand_over(tool_context: ToolContext) -> str:
    """Open a ticket, and transfer."""
    ran("hand_over")
    tool_context.actions.transfer_to_agent = "planner"
    return "Ticket 8."


def book() -> str:
    """Book it."""
    ran("book")
    return "Booked."


def build_agent():
    model, gated = get_model(), FunctionTool(book, require_confirmation=True)
    booker = Agent(name="booker", mode="single_turn", model=model, tools=[gated])
    planner = Agent(name="planner", model=model, output_schema=Visit, output_key="visit")
    return Agent(name="desk", model=model, tools=[balance, hand_over], sub_agents=[booker, planner])
