"""Tells the reply what the SDK's stream says."""

import json
from contextlib import suppress
from functools import wraps
from typing import Any
from uuid import uuid4

from agents import (
    Handoff,
    HandoffInputData,
    HandoffInputFilter,
    MessageOutputItem,
    RunItem,
    RunResultStreaming,
    StreamEvent,
)
from pydantic_core import to_jsonable_python

from ..tool_calls import result_text
from .items import ARGUMENTS, as_dict, read_call
from .scope import SCOPE, Scope
from .team import Team


class Events:
    """Each answer of the model is one message. Hooks may rewrite it after it has streamed, so its
    items are read again when the next answer begins or the run ends."""

    def __init__(self, scope: Scope, names_speakers: bool) -> None:
        self._reply, self._late, self._names_speakers = scope.run.reply, scope.late, names_speakers
        self._speaker: str | None = None
        self._answered = False
        self._begin()

    def tell(self, event: StreamEvent) -> None:
        if event.type == "agent_updated_stream_event":
            self._speaker = event.new_agent.name if self._names_speakers else None
            self._show_late()
        elif event.type == "raw_response_event":
            if self._answered:
                self._show_late()
                self._settle(self._text())
            if event.data.type in ("response.output_text.delta", "response.refusal.delta"):
                self._say(event.data.delta)
                self._streamed = True
        else:
            self._answered = True
            self._take(event.item)

    def finish(self, result: RunResultStreaming, only_output: bool) -> None:
        """With `only_output`, all other text is taken back."""
        self._show_late()
        text, output = self._text(), to_jsonable_python(result.final_output, fallback=str)
        if result.interruptions or output is None:
            self._settle(text)
        elif self._tool_spoke_last or not text:
            self._settle(text)
            self._say(result_text(output))
        else:
            is_whole = _spells(text, output) and not (only_output and isinstance(output, str))
            self._reply.revise(text if is_whole else result_text(output), self._key)
        for key in self._reply.messages().keys() - {self._key} if only_output else ():
            self._reply.revise("", key)

    def _take(self, item: RunItem) -> None:
        self._tool_spoke_last |= as_dict(item.raw_item).get("type") == "function_call_output"
        if isinstance(item, MessageOutputItem):
            self._messages.append(item)
            if not self._streamed:
                self._say(_text(item))
        elif item.type == "tool_call_output_item" and _may_be_refused(item):
            self._late.append(item)
        else:
            self._show(as_dict(item.raw_item))

    def _show_late(self) -> None:
        for item in self._late:  # again each time, since a filter may be ahead of the stream
            self._show(as_dict(item.raw_item))

    def _begin(self) -> None:
        self._key = uuid4().hex
        self._messages: list[MessageOutputItem] = []
        self._open = self._streamed = self._answered = self._tool_spoke_last = False

    def _text(self) -> str:
        return "".join(map(_text, self._messages))

    def _say(self, text: str) -> None:
        self._reply.say(text, self._key, self._speaker)
        self._open = self._open or bool(text)

    def _end(self) -> None:
        if self._open:
            self._reply.end(key=self._key)
            self._open = False

    def _settle(self, text: str) -> None:
        self._reply.revise(text, self._key)
        self._end()
        self._begin()

    def _show(self, item: dict[str, Any]) -> None:
        kind = item.get("type", "")
        if kind in ARGUMENTS:
            self._end()
            self._reply.call(read_call(item))
        elif kind == "mcp_call" and item.get("approval_request_id"):
            self._reply.result(item["approval_request_id"], result_text(item.get("output", "")))
        elif kind.removesuffix("_output") in ARGUMENTS:
            output = "[screenshot]" if kind == "computer_call_output" else item.get("output", "")
            self._reply.result(item["call_id"], result_text(output))


def watch_handoff_filters(team: Team) -> None:
    """What a filter removes also leaves the stream, and its call would be shown with no result."""
    for agent in team.speakers.values():
        for way in agent.handoffs:
            if isinstance(way, Handoff) and way.input_filter:
                way.input_filter = _watched(way.input_filter)


def _watched(input_filter: HandoffInputFilter) -> HandoffInputFilter:
    if hasattr(input_filter, "is_watched"):  # by an earlier adapter
        return input_filter

    @wraps(input_filter)
    def apply(data: HandoffInputData) -> Any:
        if scope := SCOPE.get():
            scope.late += (item for item in data.new_items if "output" in as_dict(item.raw_item))
        return input_filter(data)

    vars(apply)["is_watched"] = True
    return apply


def _may_be_refused(result: RunItem) -> bool:
    """Whether this may become the final output, which a guardrail has yet to see."""
    agent = result.agent
    return bool(agent.output_guardrails) and agent.tool_use_behavior != "run_llm_again"


def _text(message: MessageOutputItem) -> str:
    parts = message.raw_item.content
    return "".join(part.refusal if part.type == "refusal" else part.text for part in parts)


def _spells(text: str, output: Any) -> bool:
    """False if a validator or guardrail changed the object that was read from the text."""
    if isinstance(output, str) and text.endswith(output):
        return True
    with suppress(ValueError):
        return json.loads(text) in (output, {"response": output})
    return False
