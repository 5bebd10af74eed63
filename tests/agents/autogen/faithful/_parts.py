"""What many of these agents are made of."""

from autogen_agentchat.agents import AssistantAgent

from app.model import get_model
from app.oracle import ran
from app.server.adapters.autogen import needs_approval


@needs_approval
async def refund(amount: int) -> str:
    """Pay an amount back."""
    ran("refund", amount=amount)
    return f"Refunded {amount}."


def look_up(order: str) -> str:
    """Find an order."""
    ran("look_up", order=order)
    return f"Order {order} is late."


def agent(name, *tools, **options):
    defaults = {"system_message": f"You are the {name.upper()}.", "model_client_stream": True}
    options = defaults | {"max_tool_iterations": 5} | options
    return AssistantAgent(name, get_model(), tools=list(tools), **options)
