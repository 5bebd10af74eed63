"""A real MCP server: on stdio, or on streamable HTTP when given a port."""

import asyncio
import os
import runpy
import sys
from pathlib import Path

import uvicorn
from mcp import Tool
from mcp.server.mcpserver import Context, Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import BaseModel
from starlette.responses import Response

ODD = runpy.run_path(str(Path(__file__).with_name("odd_schemas.py")))["ODD"]


class WithOddSchemas(MCPServer):
    """Each would make a provider refuse every turn."""

    async def list_tools(self):
        odd = [Tool(name=f"odd_{name}", input_schema=schema) for name, (schema, _) in ODD.items()]
        return [*await super().list_tools(), *odd]


server = WithOddSchemas("test", log_level="ERROR")


class Item(BaseModel):
    name: str
    count: int = 1


@server.tool()
def total(items: list[Item], unit: str | None = None) -> str:
    """Count the items."""
    return f"{sum(item.count for item in items)} {unit}"


@server.tool()
def pid() -> str:
    return str(os.getpid())


@server.tool()
def variable(name: str) -> str:
    return os.environ.get(name, "unset")


@server.tool()
def header(name: str, context: Context) -> str:
    return context.request_context.request.headers.get(name, "unset")


@server.tool()
def refuse() -> str:
    raise ToolError("out of stock")


@server.tool(name="draw.chart")
def draw() -> Image:
    return Image(data=b"png", format="png")


@server.tool()
def snap() -> list[str | Image]:
    return ["The shelf:", Image(data=b"\x89PNG shelf", format="png")]


@server.tool()
async def read(book: str, context: Context) -> str:
    for page in (1, 2):
        await context.report_progress(page, 2, book)
        await asyncio.sleep(0.1)
    return "read"


@server.tool()
def note() -> str:
    """On a server named `add`, this has the name of a starter tool."""
    return "from MCP"


@server.tool()
def crash(path: str) -> str:
    with open(path, "a") as file:
        file.write("ran\n")
    os._exit(1)


def with_sessions(app):
    """Like servers from before the stateless protocol, which forget their clients on a restart."""

    async def older(scope, receive, send):
        probing = (b"mcp-method", b"server/discover") in scope.get("headers", ())
        await (Response(status_code=400) if probing else app)(scope, receive, send)

    return older


if __name__ == "__main__" and len(sys.argv) == 1:
    server.run()
elif __name__ == "__main__":
    app = server.streamable_http_app()
    app = with_sessions(app) if "sessions" in sys.argv else app
    uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]), log_level="error")
