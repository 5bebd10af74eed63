from agent_framework import Agent, tool

from app.model import get_model
from app.oracle import ran


def today() -> str:
    """Tell the day."""
    return "Monday"


def member(name, **options):
    options.setdefault("tools", [today])  # or memory's tools alone would bring a `tool_choice`
    instructions = f"You are the {name.upper()}."
    return Agent(get_model(), instructions, name=name, description=f"The {name}.", **options)


@tool(approval_mode="always_require")
def refund(amount: int, note: str = "none") -> str:
    """Pay an amount back."""
    ran("refund", amount=amount)
    return f"Refunded {amount}."
