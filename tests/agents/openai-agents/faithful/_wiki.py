"""An MCP server over standard input and output, for mcp_server.py."""

from mcp.server import MCPServer

from app.oracle import ran

server = MCPServer("wiki")


@server.tool()
def read(page: str) -> str:
    """Read a page."""
    ran("read", page=page)
    return f"All about {page}."


@server.tool()
def erase(page: str) -> str:
    """Erase a page."""
    ran("erase", page=page)
    return "Erased."


server.run()
