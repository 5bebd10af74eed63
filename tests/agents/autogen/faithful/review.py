"""One agent whose rounds of tool calls are counted across its pauses."""

from app.faithful._parts import agent, look_up, refund
from app.oracle import Approve, Ask, Call, Deny
from app.server import ToolError


def check(order: str) -> str:
    """Check an order."""
    raise ToolError("Order ids start with A-.") if order.isdigit() else OSError("swordfish")


def build_agent():
    return agent("clerk", look_up, refund, check, max_tool_iterations=3)


CONVERSATION = [
    Ask("Refund me", Call("look_up", {"order": "A"}), Call("refund", {"amount": 5})),
    Approve(Call("refund", {"amount": 6})),
    Approve(),
    Ask("More", Call("refund", {"amount": 900})),
    Deny("I may not.", reason="Over the limit"),
    Ask("Thanks", "Bye."),
]
