"""What the hooks know and learn during one turn. Outside a turn they do nothing."""

import asyncio
from collections import Counter
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from app.server.adapters.contract import Run
from app.server.events import ToolCall


@dataclass
class Scope:
    run: Run
    loop: asyncio.AbstractEventLoop = field(default_factory=asyncio.get_running_loop)
    edits: dict[tuple[str, str], dict[str, Any]] = field(default_factory=dict)
    """By call id and tool: an approver's arguments that no middleware will apply."""
    shown: list[ToolCall] = field(default_factory=list)
    tool_tasks: Counter[str] = field(default_factory=Counter)
    """The tasks that run tools, and how many calls each began in a ToolNode."""
    interrupted: dict[str, tuple[ToolCall, str]] = field(default_factory=dict)
    """By interrupt id: the call that raised it, and its task."""
    stored: dict[str, list[tuple[str, Any]]] = field(default_factory=dict)
    """By the namespace of a task that ran tools: its writes to keys other than `messages`."""


SCOPE: ContextVar[Scope | None] = ContextVar("langgraph_scope", default=None)
