"""An MCP server on stdio, which notes each sale in a file."""

import sys

from mcp.server.mcpserver import MCPServer

server = MCPServer("shop", log_level="ERROR")


@server.tool()
def sell(label: str) -> str:
    with open(sys.argv[1], "a") as file:
        file.write(f"{label}\n")
    return "Sold."


server.run()
