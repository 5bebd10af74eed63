"""Bounds how many values a body holds. Work and memory follow that, more than its bytes."""

import re
from typing import Any

from pydantic_core import to_json

from ..core.errors import ApiError

STRING = re.compile(rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"?', re.S)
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
    # An element has at most two strings, so any later ones are past the limit.
    return _separators(data) > limit and _separators(STRING.sub(b"", data, 2 * limit + 2)) > limit


def _separators(text: bytes) -> int:
    """One comes before each item of an array and each member of an object."""
    return sum(map(text.count, b",[{"))


def _too_large(problem: str) -> ApiError:
    return ApiError("too_large", f"{problem}. AGENT_MAX_BODY_ELEMENTS sets the limit.")
