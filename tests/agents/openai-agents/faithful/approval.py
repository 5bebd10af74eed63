"""A tool that needs approval."""

from agents import Agent, function_tool

from app.model import get_model
from app.oracle import Approve, Ask, Call, Deny, ran


@function_tool(needs_approval=True)
def refund(amount: int) -> str:
    """Pay an amount back."""
    ran("refund", amount=amount)
    return f"Refunded {amount}."


def build_agent():
    return Agent("Clerk", model=get_model(), tools=[refund])


CONVERSATION = [
    Ask("Refund my order", Call("refund", {"amount": 5})),
    Approve("You have it back."),
    Ask("And the other one", Call("refund", {"amount": 900})),
    Deny("I may not."),
    Ask("Thanks", "You are welcome."),
]
