"""A workflow whose last step refuses what an earlier agent said, which may be after a pause."""

from google.adk import Agent, Context, Workflow
from google.adk.tools import FunctionTool

from app.model import get_model


def send() -> str:
    """Send it."""
    return "Sent."


def check(ctx: Context) -> None:
    if "4417" in str(ctx.session.events):
        raise ValueError("an account number was said")


def build_agent():
    gated = FunctionTool(send, require_confirmation=True)
    writer = Agent(name="writer", model=get_model(), tools=[gated])
    return Workflow(name="flow", edges=[("START", writer, check)])
