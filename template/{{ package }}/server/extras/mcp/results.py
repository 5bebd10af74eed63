"""What the model is told of a call. A part that cannot be read costs only that part."""

import base64
import json
from typing import Any

from mcp import MCPError

from ...core.context import current_turn
from ...core.errors import ToolError
from .http import Delivery

LONGEST_REASON = 4000


def result_text(tool: str, result: dict[str, Any]) -> str:
    content = result.get("content") or []
    blocks = content if isinstance(content, list) else [content]
    files: list[str] = []
    parts = [text for block in blocks if (text := _block_text(tool, block, files)).strip()]
    data = result.get("structuredContent")
    if data is not None and not _repeats(data, parts):
        written = _json(data)
        for encoded in files:
            written = written.replace(_json(encoded), '"(attached)"')
        parts.append(written)
    return ("Error: " if result.get("isError") else "") + "\n".join(parts)


def failure_text(server: str, error: Exception, delivery: Delivery) -> str:
    """Even "invalid params" proves nothing: servers also say it of a tool's own output."""
    reason = delivery.reason(error)
    # A redirect names an address, and a refused key is often quoted.
    may_hold_key = 300 <= delivery.status < 400 or delivery.status in (401, 403, 407)
    if isinstance(error, MCPError) and not (delivery.failure or may_hold_key):
        details = "" if error.data is None else f" {_json(error.data)}"
        reason += f": {error.message}{details}"[:LONGEST_REASON]
    return f"Error: the MCP server {server!r} gave no result ({reason}). The tool may have run."


def _block_text(tool: str, block: Any, files: list[str]) -> str:
    match block:
        case {"text": str(text)} | {"resource": {"text": str(text)}} | str(text):
            return text
        case {"type": "image" | "audio", "data": str(encoded)}:
            files.append(encoded)
            return _attached(tool, block.get("mimeType"), encoded)
        case {"resource": {"blob": str(encoded)} as resource}:
            files.append(encoded)
            name = str(resource.get("uri")).rpartition("/")[2]
            return _attached(name, resource.get("mimeType"), encoded)
        case {"type": "resource_link", "uri": uri}:
            about = f" ({block['description']})" if block.get("description") else ""
            return f"{block.get('name') or 'Link'}: {uri}{about}"
    return _json(block)[:LONGEST_REASON]


def _attached(name: str, media_type: object, encoded: str) -> str:
    try:
        # Some servers send a data: URL, or no padding.
        data = base64.b64decode(encoded.rpartition(",")[2] + "==")
        return current_turn().attach(name, data, str(media_type or ""))
    except (ToolError, ValueError) as error:
        return f"[{media_type or 'binary'} content left out. {error}]"


def _repeats(data: Any, texts: list[str]) -> bool:
    """Whether the texts are the data. SDKs put what is no object under a key of their own."""
    values = [data, *data.values()] if isinstance(data, dict) and len(data) == 1 else [data]
    parsed = [*map(_parsed, texts)]
    return bool(texts) and any(value in (texts, parsed, *texts, *parsed) for value in values)


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
