"""Turns a graph's stream into the turn's events."""

from collections.abc import Iterable, Iterator
from typing import Any

from langchain_core.messages import (
    AIMessage,
    AIMessageChunk,
    BaseMessage,
    ToolMessage,
    convert_to_messages,
)
from langgraph.types import Interrupt

from app.server.adapters.langgraph.hooks import Scope
from app.server.adapters.tool_calls import (
    as_call,
    result_text,
)

MODES: Any = ["messages", "updates", "values"]


class Reporter:
    """Reports each new message once, although subgraphs return their whole history."""

    def __init__(self, scope: Scope, history: Iterable[Any]) -> None:
        self.interrupts: dict[str, Interrupt] = {}
        self.progressed = False
        self._scope = scope
        self._reply = scope.run.reply
        self._seen = {_identity(message): message for message in history}
        self._streamed: set[str | None] = set()

    def take(self, namespace: tuple[str, ...], mode: str, data: Any) -> None:
        if mode == "messages":
            chunk, details = data
            tasks = details.get("langgraph_checkpoint_ns", "").split("|")
            if isinstance(chunk, AIMessageChunk) and not self._in_tool(tasks):
                self._streamed.add(chunk.id)
                self._reply.say(str(chunk.text))
        elif mode == "updates":
            self.progressed = True
            self.interrupts |= {item.id: item for item in data.get("__interrupt__", ())}
            self._report(_messages_in(list(data.values())), self._in_tool(namespace))
        elif not namespace:  # for messages that a node gave as a dict or a tuple
            self._report(data.get("messages", ()), in_tool=False)

    def _in_tool(self, tasks: Iterable[str]) -> bool:
        """What a model says inside a tool is the tool's business, not part of the reply."""
        return any(task in self._scope.tool_tasks for task in tasks)

    def _report(self, messages: Iterable[Any], in_tool: bool) -> None:
        for item in messages:
            if (identity := _identity(item)) in self._seen:
                continue
            self._seen[identity] = item
            [message] = convert_to_messages([item])
            if isinstance(message, ToolMessage):
                if not in_tool or message.tool_call_id in self._scope.run.answers:
                    result = str(message.text) or result_text(message.content)
                    self._reply.result(message.tool_call_id, result)
            elif isinstance(message, AIMessage) and not in_tool:
                if message.id not in self._streamed:
                    self._reply.say(str(message.text))
                for call in (*message.tool_calls, *message.invalid_tool_calls):
                    self._reply.call(as_call(call["id"], call["name"], call["args"]))


def _identity(message: Any) -> str | int:
    return getattr(message, "id", None) or id(message)


def _messages_in(update: Any) -> Iterator[BaseMessage]:
    if isinstance(update, BaseMessage):
        yield update
    elif isinstance(update, dict):
        yield from _messages_in(update.get("messages"))
    elif isinstance(update, list):
        for item in update:
            yield from _messages_in(item)
