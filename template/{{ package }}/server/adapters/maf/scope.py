"""What the hooks on objects that all sessions share need to know of the running turn."""

from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from agent_framework import AgentResponse, AgentSession, Content, Message

from ...core.events import ToolCall
from ..contract import Run
from ..tool_calls import as_call, result_text
from .events import Events

Next = Callable[[], Awaitable[None]]
AGENT = "agent_server_agent"
"""In `client_kwargs`: the name of a served agent, which only its own model calls carry."""
REMOVED = "(The agent's middleware left this result out.)"


@dataclass
class Scope:
    run: Run
    kwargs: dict[str, Any]
    """The owner's context, which tools find in `ctx.kwargs`."""
    identities: set[str]
    """The ids of the framework's sessions."""
    served: dict[AgentSession | None, Events] = field(default_factory=dict)
    """The running agents that the user deals with, by their sessions. Helpers are not here."""
    calls: dict[str, ToolCall] = field(default_factory=dict)
    """Those that were shown, by id."""
    wordings: dict[str | None, str] = field(default_factory=dict)
    """For failures and denials, which the framework words itself. By `Content.id`."""
    copies: dict[object, Any] = field(default_factory=dict)
    """This turn's own of the workflows that its tools share with other sessions."""
    written: set[str] = field(default_factory=set)
    """The texts of models that were given a `response_format`, before any middleware."""
    hosted: list[ToolCall] = field(default_factory=list)
    """Approved calls that the provider is running."""

    def show_call(self, content: Content) -> None:
        call = tool_call(content)
        self.calls[call.id] = call
        self.run.reply.call(call)

    def show_result(self, content: Content) -> None:
        self.reword(content)
        call_id, text = content.call_id or "", result_text(content.result)
        self.run.tool_calls.after(call_id, text)
        self.run.reply.result(call_id, text)

    def show_answers(self, messages: list[Message]) -> None:
        """The results that the user or the client gave."""
        for content in (each for message in messages for each in message.contents):
            if content.type == "function_result" and content.call_id in self.run.answers:
                self.show_result(content)

    def revise_calls(self, ids: set[str], response: AgentResponse[Any]) -> None:
        """These calls and their results become what a middleware has left of them."""
        contents = [each for message in response.messages for each in message.contents]
        calls = {c.call_id: tool_call(c) for c in contents[::-1] if c.type == "function_call"}
        results = {c.call_id: c.result for c in contents if c.type == "function_result"}
        gated = {c.function_call.call_id for c in contents if c.function_call}
        for name in ids - gated:  # whoever approves must see what will run
            if name in calls:
                self.calls[name] = calls[name]
            self.run.reply.revise_call(name, calls[name].arguments if name in calls else {})
            self.run.reply.revise_result(name, result_text(results.get(name, REMOVED)))

    def reword(self, result: Content) -> None:
        if result.id and (text := self.wordings.get(result.id)):
            result.result, result.items = text, [Content.from_text(text)]


SCOPE: ContextVar[Scope | None] = ContextVar("scope", default=None)


def tool_call(call: Content) -> ToolCall:
    return as_call(call.call_id, call.name, call.arguments)
