"""An agent with middleware and no tool, to which the server adds one that needs approval."""

from app.faithful.redaction import build_agent
from app.offering import offer
from app.oracle import ran
from app.server.adapters.contract import ExternalTool

__all__ = ["build_agent"]
SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}}


async def erase(arguments):
    ran("erase", **arguments)
    return "Erased."


def extend(app):
    tool = ExternalTool("erase", "Erase a file.", SCHEMA, erase, needs_approval=True)
    offer(app, tool)
