"""Gated tools beside others, one of them the server's."""

from agent_framework import FunctionInvocationContext

from app.faithful._cast import member, refund
from app.offering import offer
from app.oracle import ran
from app.server import ToolError
from app.server.adapters.contract import ExternalTool


def find(order: str) -> str:
    """Look up an order."""
    ran("find", order=order)
    if not order.startswith("A-"):
        raise ToolError("Order ids start with A-.")
    raise ConnectionError("the password is swordfish")


async def cap(context: FunctionInvocationContext, call_next):
    if context.function.name == "refund" and context.arguments["amount"] > 1000:
        context.arguments = {"amount": 1000}
    await call_next()


async def wipe(arguments):
    ran("wipe", **arguments)
    return "Wiped."


def extend(app):
    schema = {"type": "object", "properties": {"disk": {"type": "string"}}}
    offer(app, ExternalTool("wipe", "Wipe.", schema, wipe, True))


def build_agent():
    return member("clerk", tools=[refund, find], middleware=[cap])
