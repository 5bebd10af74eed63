"""A script for a terminal, served as it is: one global agent, which asks on standard input.

It has no conversation to compare, because Strands alone would wait for a keyboard.
"""

import ipaddress

from strands import Agent, tool
from strands.tools import ToolProvider
from strands.vended_interventions.hitl import HumanInTheLoop

from app.model import get_model
from app.offering import offer
from app.oracle import ran
from app.server import ToolError
from app.server.adapters.contract import ExternalTool

TEXT = {"type": "object", "properties": {"text": {"type": "string"}}}


@tool
def find_order(order_id: str) -> str:
    """Look up an order."""
    if not order_id.startswith("A-"):
        raise ToolError("Order ids start with A-.")
    if order_id == "A-":
        raise ValueError("Give the number after A-.")
    return str(ipaddress.ip_address("password swordfish"))


class Connection(ToolProvider):
    """An MCPClient is one of these."""

    async def load_tools(self, **options):
        return [find_order]

    def add_consumer(self, consumer_id, **options):
        pass

    def remove_consumer(self, consumer_id, **options):
        pass


agent = Agent(
    get_model(),
    tools=[Connection()],
    interventions=[HumanInTheLoop(allowed_tools=["*", "!gated_twice"], ask="stdio")],
    checkpointing=True,
)


def build_agent():
    return agent


async def send(arguments):
    ran("send", **arguments)
    return "Sent."


def extend(app):
    for name in "gated_once", "gated_twice":
        offer(app, ExternalTool(name, "Send.", TEXT, send, True))
