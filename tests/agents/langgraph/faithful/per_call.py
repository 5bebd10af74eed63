"""Approval call by call, with retries, and a call that may not be edited."""

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, ToolRetryMiddleware

from app.model import get_model
from app.oracle import Approve, Ask, Call, Deny, ran


def refund(amount: int) -> str:
    """Pay an amount back."""
    ran("refund", amount=amount)
    if amount == 13:
        raise TimeoutError("the bank did not confirm")
    return f"Refunded {amount}."


def close() -> str:
    """Close the account."""
    ran("close")
    return "Closed."


def balance() -> str:
    """Show the balance."""
    ran("balance")
    return "Ten."


def build_agent():
    gates = {"refund": True, "close": {"allowed_decisions": ["approve"]}}
    middleware = [
        HumanInTheLoopMiddleware(gates, interrupt_mode="per_call"),
        ToolRetryMiddleware(initial_delay=0),
    ]
    return create_agent(get_model(), [refund, close, balance], middleware=middleware)


CONVERSATION = [
    Ask("Refund me", [Call("balance"), Call("refund", {"amount": 500})]),
    Approve("Fifty.", arguments={"amount": 50}),
    Ask("Again", Call("refund", {"amount": 9})),
    Deny("No.", reason="Once is enough"),
]
