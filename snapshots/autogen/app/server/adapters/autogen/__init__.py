"""AutoGen. It has no pause of its own, so your tools import `needs_approval` from here."""

from typing import TypeVar

T = TypeVar("T")


def needs_approval(tool: T) -> T:
    """Mark a function or tool object: the turn pauses, and runs it only if the user approves."""
    vars(tool)["needs_approval"] = True
    return tool
