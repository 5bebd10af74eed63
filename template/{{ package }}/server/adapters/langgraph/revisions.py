"""Keeps a held reply's calls, results and output in step with what the graph's filters leave."""

import json
from collections.abc import Iterable
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from pydantic_core import to_jsonable_python

from ..reply import Reply
from ..tool_calls import result_text
from . import history

REMOVED = "(A filter of the agent removed this result.)"


class Revisions:
    """It holds on to the messages, since a filter may change one in place and return nothing."""

    def __init__(self, reply: Reply) -> None:
        self._reply = reply
        self._results: dict[str, ToolMessage | None] = {}
        self._callers: dict[str, AIMessage | None] = {}

    def see(self, messages: list[Any], taken_back: Iterable[BaseMessage] = ()) -> None:
        """One graph's messages after a step, and those that the step removed or replaced."""
        if not self._reply.held:
            return
        for message in taken_back:
            self._note(message, None)
        for message in messages[history.exchange_start(messages) :]:
            self._note(message, message)
        self._revise_results()  # at once, since they are kept even if the turn then fails

    def finish(self) -> None:
        self._revise_results()
        for call_id, caller in self._callers.items():
            left = (c["args"] for c in (caller.tool_calls if caller else ()) if c["id"] == call_id)
            self._reply.revise_call(call_id, next(left, {}))

    def _revise_results(self) -> None:
        for call_id, shown in self._reply.results().items():
            if call_id in self._results:
                message = self._results[call_id]
                if (left := text_of(message) if message else REMOVED) != shown:
                    self._reply.revise_result(call_id, left)

    def _note(self, message: Any, left: Any) -> None:
        if isinstance(message, ToolMessage):
            self._results[message.tool_call_id] = left
        elif isinstance(message, AIMessage):
            self._callers |= {call["id"] or "": left for call in message.tool_calls}


def text_of(result: BaseMessage) -> str:
    return str(result.text) or result_text(result.content)


def filtered_output(structured: Any, source: AIMessage, messages: list[Any]) -> Any:
    """`create_agent` parses its structured response from the answer before any filter runs."""
    left = [m for m in messages[history.exchange_start(messages) :] if isinstance(m, AIMessage)]
    removed = _leaves(_content(source)) - _leaves([_content(message) for message in left[-1:]])
    if not removed & _leaves(to_jsonable_python(structured, fallback=str)):
        return structured
    return _content(left[-1]) if left else ""


def _content(answer: AIMessage) -> Any:
    if answer.tool_calls:
        arguments = [call["args"] for call in answer.tool_calls]
        return arguments[0] if len(arguments) == 1 else arguments
    try:
        return json.loads(answer.text)
    except ValueError:
        return str(answer.text)


def _leaves(value: Any) -> set[Any]:
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return {leaf for item in items for leaf in _leaves(item)}
    return {value}
