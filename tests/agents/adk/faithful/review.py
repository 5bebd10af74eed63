"""Gated tools of every origin, and tools that fail."""

from google.adk.agents import Agent
from google.adk.tools import FunctionTool
from google.adk.tools.base_toolset import BaseToolset

from app.model import get_model
from app.offering import offer
from app.oracle import ran
from app.server import ToolError
from app.server.adapters.contract import ExternalTool


def refund(amount: int) -> str:
    """Pay an amount back."""
    ran("refund", amount=amount)
    return f"Refunded {amount}."


def credit(amount: int) -> str:
    """Give a voucher."""
    ran("credit", amount=amount)
    return f"Credited {amount}."


def find_order(order_id: str) -> str:
    """Look up an order."""
    ran("find_order", order_id=order_id)
    if not order_id.startswith("A-"):
        raise ToolError("Order ids start with A-.")
    raise ConnectionError("login failed with password swordfish")


class Vouchers(BaseToolset):
    async def get_tools(self, readonly_context=None):
        return [FunctionTool(credit, require_confirmation=True)]


def build_agent():
    large = FunctionTool(refund, require_confirmation=lambda amount: amount > 100)
    return Agent(name="clerk", model=get_model(), tools=[large, find_order, Vouchers()])


async def erase(arguments):
    ran("erase", **arguments)
    return "Erased."


def extend(app):
    schema = {"type": "object", "properties": {"path": {"type": "string"}}}
    offer(app, ExternalTool("erase", "Erase.", schema, erase, True))
