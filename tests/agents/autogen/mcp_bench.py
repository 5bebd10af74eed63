"""An agent with AutoGen's own MCP workbench, whose server dies in a call."""

import sys
from functools import cache

from autogen_agentchat.agents import AssistantAgent

from app.model import get_model

SERVER = """
import os
from mcp.server.fastmcp import FastMCP
server = FastMCP()
server.add_tool(lambda: os._exit(1), "die")
server.run()
"""


@cache
def bench():
    from autogen_ext.tools.mcp import McpWorkbench, StdioServerParams  # after the server began

    return McpWorkbench(
        StdioServerParams(command=sys.executable, args=["-c", SERVER], read_timeout_seconds=60)
    )


def build_agent():
    return AssistantAgent("assistant", get_model(), workbench=bench(), max_tool_iterations=1)
