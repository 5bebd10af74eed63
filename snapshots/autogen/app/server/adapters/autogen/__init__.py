"""AutoGen. These marks say what it has no option for."""

from typing import TypeVar

T = TypeVar("T")


def needs_approval(tool: T) -> T:
    """Mark a function or tool object: the turn pauses, and runs it only if the user approves."""
    vars(tool)["needs_approval"] = True
    return tool


def shared_memory(memory: T) -> T:
    """Mark a Memory that all users may read, or that keeps them apart by itself."""
    vars(memory)["serves_all_sessions"] = True
    return memory
