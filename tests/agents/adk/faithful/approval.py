"""A tool that needs approval."""

from google.adk.agents import Agent
from google.adk.tools import FunctionTool

from app.model import get_model
from app.oracle import Approve, Ask, Call, Deny, ran


def refund(amount: int) -> str:
    """Pay an amount back."""
    ran("refund", amount=amount)
    return f"Refunded {amount}."


def build_agent():
    return Agent(
        name="clerk", model=get_model(), tools=[FunctionTool(refund, require_confirmation=True)]
    )


CONVERSATION = [
    Ask("Refund my order", Call("refund", {"amount": 5})),
    Approve("You have it back."),
    Ask("And the other one", Call("refund", {"amount": 900})),
    Deny("I may not."),
    Ask("Thanks", "You are welcome."),
]
