"""What the hooks on objects that all sessions share need to know of the running turn."""

from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from agent_framework import AgentSession, Content

from app.server.adapters.contract import Run
from app.server.adapters.maf.speech import Speech
from app.server.adapters.tool_calls import as_call, result_text
from app.server.events import ToolCall


@dataclass
class Stage:
    run: Run
    kwargs: dict[str, Any]
    """The owner's context, which tools find in `ctx.kwargs`."""
    served: dict[AgentSession | None, Speech] = field(default_factory=dict)
    """The running agents that the user deals with, by their sessions. Helpers are not here."""
    calls: dict[str, ToolCall] = field(default_factory=dict)
    """Those that were shown, by id."""
    wordings: dict[str | None, str] = field(default_factory=dict)
    """For failures and denials, which the framework words itself. By `Content.id`."""
    copies: dict[object, Any] = field(default_factory=dict)
    """This turn's own of the workflows that its tools share with other sessions."""

    def show_call(self, content: Content) -> None:
        call = tool_call(content)
        self.calls[call.id] = call
        self.run.reply.call(call)

    def show_result(self, content: Content) -> None:
        self.reword(content)
        self.run.reply.result(content.call_id or "", result_text(content.result))

    def reword(self, result: Content) -> None:
        if result.id and (text := self.wordings.get(result.id)):
            result.result, result.items = text, [Content.from_text(text)]


STAGE: ContextVar[Stage | None] = ContextVar("stage", default=None)


def tool_call(call: Content) -> ToolCall:
    return as_call(call.call_id, call.name, call.arguments)
