"""Bounds how many values a body holds. Work and memory follow that, more than its bytes."""

from typing import Any

from pydantic_core import to_json

from ..core.errors import ApiError

SLICE_BYTES = 65536
FRACTIONS = {"context": 4, "state": 4, "forwardedProps": 4, "metadata": 4, "tools": 8, "files": 8}
"""The part of the limit that a field may take. Unlike a transcript, each is handled in full."""
ELEMENTS_PER_TOOL = 400


def check_body(data: bytes, limit: int) -> None:
    if has_more(data, limit):
        raise _too_large(f"The body has over {limit} JSON elements")


def check_fields(body: dict[str, Any], limit: int) -> None:
    for name, fraction in FRACTIONS.items():
        if body.get(name) and has_more(to_json(body[name]), most := limit // fraction):
            raise _too_large(f"{name} has over {most} JSON elements")
    tools = body.get("tools")
    if isinstance(tools, list) and len(tools) > (most := limit // ELEMENTS_PER_TOOL):
        raise _too_large(f"There are over {most} tools")


def has_more(data: bytes, limit: int) -> bool:
    """Counts without parsing, which would turn three bytes into an object of a hundred."""
    if _separators(data) <= limit:
        return False
    data = data.replace(b"\\\\", b"").replace(b'\\"', b"")  # each quote now opens or ends a string
    count = quotes = 0
    for start in range(0, len(data), SLICE_BYTES):
        pieces = data[start : start + SLICE_BYTES].split(b'"')
        count += _separators(b"".join(pieces[quotes % 2 :: 2]))
        quotes += len(pieces) - 1
        if count > limit:
            return True
    return False


def _separators(text: bytes) -> int:
    """One comes before each item of an array and each member of an object."""
    return sum(map(text.count, b",[{"))


def _too_large(problem: str) -> ApiError:
    return ApiError("too_large", f"{problem}. AGENT_MAX_BODY_ELEMENTS sets the limit.")
