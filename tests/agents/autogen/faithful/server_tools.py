"""A team with a tool of the server's that needs approval, as one from mcp.json may."""

from autogen_agentchat.conditions import ExternalTermination
from autogen_agentchat.teams import RoundRobinGroupChat

from app.faithful._parts import agent
from app.offering import offer
from app.oracle import ran
from app.server.adapters.contract import ExternalTool


async def publish(arguments):
    ran("publish", **arguments)
    return "Published."


def build_agent():
    enough = ExternalTermination()

    async def finish() -> str:
        """End the work."""
        enough.set()
        return "Ending."

    return RoundRobinGroupChat(
        [agent("writer"), agent("editor", finish)], termination_condition=enough
    )


def extend(app):
    schema = {"type": "object", "properties": {"title": {"type": "string"}}}
    tool = ExternalTool("publish", "Publish it.", schema, publish, needs_approval=True)
    offer(app, tool)
