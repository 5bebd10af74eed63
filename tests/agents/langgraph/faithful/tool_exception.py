"""Tools that raise errors meant for the model, and one that is not."""

from langchain.agents import create_agent
from langchain.tools import ToolException, tool

from app.model import get_model
from app.oracle import Ask, Call
from app.server import ToolError


@tool
def find_order(order_id: str) -> str:
    """Look up an order."""
    if not order_id.startswith("A-"):
        raise ToolException("Order ids start with A-. Try again.")
    raise ConnectionError("login failed with password swordfish")


@tool
def cancel_order(order_id: str) -> str:
    """Cancel an order."""
    raise ToolException("It has shipped.")


@tool
async def track(order_id: str) -> str:
    """Follow a parcel."""
    raise ToolError("The carrier is closed on Sundays.")


def build_agent():
    cancel_order.handle_tool_error = True
    return create_agent(get_model(), [find_order, cancel_order, track])


CONVERSATION = [Ask("Cancel 17", Call("cancel_order", {"order_id": "17"}), "It has shipped.")]
