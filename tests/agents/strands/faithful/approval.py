"""A tool that needs approval."""

from strands import Agent, tool
from strands.vended_interventions.hitl import HumanInTheLoop

from app.model import get_model
from app.oracle import Approve, Ask, Call, Deny, ran


@tool
def refund(amount: int) -> str:
    """Pay an amount back."""
    ran("refund", amount=amount)
    return f"Refunded {amount}."


def build_agent():
    return Agent(model=get_model(), tools=[refund], interventions=[HumanInTheLoop()])


CONVERSATION = [
    Ask("Refund my order", Call("refund", {"amount": 5})),
    Approve("You have it back."),
    Ask("And the other one", Call("refund", {"amount": 900})),
    Deny("I may not."),
    Ask("Thanks", "You are welcome."),
]
