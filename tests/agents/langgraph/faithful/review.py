"""A reviewer may change a refund, or deny it with a reason."""

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain.tools import tool

from app.model import get_model
from app.oracle import Answers, Approve, Ask, Call, Deny, ran


@tool
def refund(amount: int) -> str:
    """Pay an amount back."""
    ran("refund", amount=amount)
    return f"Refunded {amount}."


def build_agent():
    review = HumanInTheLoopMiddleware(
        {"refund": {"allowed_decisions": ["approve", "edit", "reject"]}}
    )
    return create_agent(get_model(), [refund], middleware=[review])


CONVERSATION = [
    Ask("Refund me", Call("refund", {"amount": 500})),
    Approve("Fifty it is.", arguments={"amount": 50}),
    Ask("More", Call("refund", {"amount": 900})),
    Deny("I may not.", reason="Over the daily limit"),
    Ask("Both", [Call("refund", {"amount": 1}), Call("refund", {"amount": 2})]),
    Answers({"1": Deny(), "2": Approve(arguments={"amount": 3})}, "One of two."),
]
