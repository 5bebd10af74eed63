"""What the hooks know and learn during one turn. Outside a turn they do nothing."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Collection
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from langchain_core.messages import AIMessage
from langchain_core.tools import ToolException

from ...core.events import ToolCall
from ..contract import Run
from ..tool_calls import result_text
from ..tool_errors import tool_failure
from .stores import Stores


@dataclass
class Scope:
    run: Run
    stores: Stores
    context: Any
    configurable: dict[str, Any]
    judged: Collection[Any]
    """The builders of the graphs whose filters were named at start-up."""
    agents: Collection[Any]
    """The builders of those that get the turn's instructions and tools."""
    loop: asyncio.AbstractEventLoop = field(default_factory=asyncio.get_running_loop)
    edits: dict[tuple[str, str], dict[str, Any]] = field(default_factory=dict)
    """By call id and tool: an approver's arguments that no middleware will apply."""
    tool_tasks: Counter[str] = field(default_factory=Counter)
    """The tasks that run tools, and how many calls each began in a ToolNode."""
    interrupted: dict[str, tuple[ToolCall, str]] = field(default_factory=dict)
    """By interrupt id: the call that raised it, and its task."""
    stored: dict[str, list[tuple[str, Any]]] = field(default_factory=dict)
    """By the namespace of a task that ran tools: its writes to keys other than `messages`."""
    taken: set[str] = field(default_factory=set)
    """The calls that nodes have invoked themselves, each as its tool and id."""
    direct_results: dict[str, Any] = field(default_factory=dict)
    earlier_results: dict[str, Any] = field(default_factory=dict)
    """What such calls returned, in this turn and before the pause that it answers."""
    started: dict[str, Any] = field(default_factory=dict)
    """The graphs that have run, by the path of nodes to them."""
    channels: dict[Any, dict[str, Any]] = field(default_factory=dict)
    """By each graph that has run on the session: the channels that it has in this turn."""
    entered: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """By the path to a graph: its nodes that have ended or paused."""
    unforeseen: set[str] = field(default_factory=set)
    """The filters of the helpers that have run. They judge a helper's own calls and progress."""
    parsed_from: AIMessage | None = None
    """The answer behind the structured response, as it was before any filter."""
    failures: dict[int, tuple[Exception, str]] = field(default_factory=dict)
    """What tools have raised, by its address, and what the model is told of each."""

    def failure(self, error: Exception) -> str:
        if id(error) not in self.failures:  # so that it is logged once
            self.failures[id(error)] = error, tool_failure(error, ToolException)
        return self.failures[id(error)][1]

    def progress(self, data: Any, call_id: str) -> None:
        """What a graph streams may be a piece of an answer or a result, which no filter sees."""
        if not (self.run.reply.held or self.unforeseen):
            self.run.progress(result_text(data), call_id)


SCOPE: ContextVar[Scope | None] = ContextVar("langgraph_scope", default=None)
ENTERED: ContextVar[ToolCall | None] = ContextVar("langgraph_call", default=None)
"""The running call, as it was before any middleware."""
