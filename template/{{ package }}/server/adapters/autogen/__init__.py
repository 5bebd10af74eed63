"""AutoGen. These marks say what it has no option for."""

from typing import TypeVar

T = TypeVar("T")


def needs_approval(tool: T) -> T:
    """Mark a function, tool or Handoff: the turn pauses, and runs it only if the user approves."""
    vars(tool)["needs_approval"] = True
    return tool


def shared_memory(memory: T) -> T:
    """Mark a Memory that all users may read, or that keeps them apart by itself."""
    vars(memory)["serves_all_sessions"] = True
    vars(memory).pop("is_read_only", None)
    return memory
