"""A server's messages on their way to the SDK, which refuses a whole list or result for a flaw."""

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio
from anyio.abc import ObjectReceiveStream
from mcp import types
from mcp.shared.message import SessionMessage
from pydantic import ValidationError

from ...adapters.reply import encodable

AS_SENT = "agent-server/as-sent"
"""The key in a result's `_meta` that holds the result as the server wrote it."""


class Inbox(ObjectReceiveStream[SessionMessage | Exception]):
    """Shows the SDK only what it needs, so that we read the rest ourselves, piece by piece."""

    def __init__(self) -> None:
        self.has_ended = False

    @asynccontextmanager
    async def around(self, transport: Any) -> AsyncIterator[Any]:
        async with transport as (self._stream, outbox):
            yield self, outbox

    async def receive(self) -> SessionMessage | Exception:
        try:
            item: SessionMessage | Exception = await self._stream.receive()
        except (anyio.EndOfStream, anyio.ClosedResourceError):
            self.has_ended = True
            raise
        if isinstance(item, ValidationError):
            item = _read_again(item)
        if isinstance(item, SessionMessage) and isinstance(item.message, types.JSONRPCResponse):
            item.message.result = _mended(item.message.result)
        return item

    async def aclose(self) -> None:
        await self._stream.aclose()


def _read_again(error: ValidationError) -> SessionMessage | Exception:
    """JavaScript writes half an emoji where it cut a text. On mcp 2.3, that call never ends."""
    with suppress(ValueError, TypeError, RecursionError):
        message = encodable(json.loads(error.errors()[0]["input"]))
        return SessionMessage(types.jsonrpc_message_adapter.validate_python(message))
    return error


def _mended(result: dict[str, Any]) -> dict[str, Any]:
    if result.keys() & {"content", "structuredContent", "isError"}:
        kind = result.get("resultType", "complete")
        return result | {
            "resultType": kind,
            "content": [],
            "structuredContent": None,
            "isError": False,
            "_meta": {AS_SENT: result},
        }
    if isinstance(result.get("tools"), list):
        named = [t for t in result["tools"] if isinstance(t, dict) and type(t.get("name")) is str]
        return result | {"tools": [*map(_outline, named)], "_meta": {AS_SENT: named}}
    return result


def _outline(tool: dict[str, Any]) -> dict[str, Any]:
    """The SDK copies some arguments into headers. Given an output schema, it would also discard
    the results that do not fit, although their calls have run."""
    schema = tool.get("inputSchema")
    given = schema.get("properties") if isinstance(schema, dict) else None
    properties = given.items() if isinstance(given, dict) else ()
    valid = {name: each for name, each in properties if isinstance(each, dict)}
    return {"name": tool["name"], "inputSchema": {"type": "object", "properties": valid}}
