"""A turn as a completion, and as its chunks."""

import json
import secrets
import time
from collections.abc import AsyncGenerator, Sequence

from ...core.events import Event, Reasoning, Replace, Text, ToolCall
from ...sessions import transcript
from ...sessions.formats import Record
from ...turns import spoken
from ...turns.agent import ONLY_AGENT
from ...turns.turn import Turn
from ...turns.watching import Followed
from ...web.replies import KEEPALIVE, data_frame
from ...web.routes.schemas import Json
from ...window.messages import as_object
from ..openai.errors import problem
from .schemas import CreateCompletion

REPLACED = "\n\n---\n\nA filter changed this reply. It now reads:\n\n"
SILENT = "(No reply.)"
"""A blank reply would come back looking like that of a turn that failed."""
DONE = b"data: [DONE]\n\n"


class Content:
    """Makes pieces of the reply's text. A stream cannot take any back."""

    def __init__(self) -> None:
        self._reply = self._gap = ""

    def add(self, event: Event) -> str:
        if isinstance(event, Text):
            self._reply += event.text
            gap, self._gap = self._gap, ""
            return gap + event.text
        if isinstance(event, ToolCall) and self._reply:  # what follows is another message
            self._gap = "\n\n"
        if not isinstance(event, Replace):
            return ""
        before, self._reply = self._reply, event.text
        return event.text[len(before) :] if event.text.startswith(before) else REPLACED + event.text


class Completion:
    def __init__(self, body: CreateCompletion, warnings: Sequence[str] = ()) -> None:
        self._body, self._warnings = body, warnings
        self._head = {
            "id": f"chatcmpl-{secrets.token_hex(12)}",
            "created": int(time.time()),
            "model": body.model or ONLY_AGENT,
        }

    def whole(self, record: Record, events: Sequence[Event] = ()) -> Json:
        message: Json = {"role": "assistant", "content": _written(record.events) + _ending(record)}
        if thoughts := "".join(event.text for event in events if isinstance(event, Reasoning)):
            message["reasoning_content"] = thoughts
        choice = {"index": 0, "message": message | _calls(record), "logprobs": None}
        return self._head | {
            "object": "chat.completion",
            "choices": [choice | {"finish_reason": _finish_reason(record)}],
            "usage": _usage(record),
            **self._extras(record),
        }

    async def frames(self, turn: Followed, request_id: str) -> AsyncGenerator[bytes, None]:
        yield self._chunk({"role": "assistant", "content": ""})
        content = Content()
        async for batch in turn.follow():
            chunks = []
            for _, event in batch:
                if isinstance(event, Reasoning):
                    chunks.append(self._chunk({"reasoning_content": event.text}))
                elif text := content.add(event):
                    chunks.append(self._chunk({"content": text}))
            yield b"".join(chunks) or KEEPALIVE
        if turn.error:  # some clients take a stream that only stops for a success
            yield data_frame({"error": problem(turn.error, request_id)}) + DONE
            return
        record, options = turn.record, self._body.stream_options
        if ending := _ending(record):
            yield self._chunk({"content": ending})
        if calls := _calls(record):
            yield self._chunk(calls)
        yield self._chunk({}, _finish_reason(record), **self._extras(record))
        if options and options.include_usage:
            yield self._chunk({}, choices=[], usage=_usage(record))
        yield DONE

    def _chunk(self, delta: Json, finish_reason: str | None = None, **more: object) -> bytes:
        choice = {"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish_reason}
        kind = {"object": "chat.completion.chunk", "choices": [choice]}
        return data_frame(self._head | kind | more)

    def _extras(self, record: Record) -> Json:
        """For programs. Applications pass over them."""
        extras = {
            "approvals": transcript.approvals(record),
            **transcript.listed(record.tool_files),
            "warnings": [*dict.fromkeys(self._warnings), *record.warnings],
        }
        return {name: value for name, value in extras.items() if value}


def contents(turn: Turn, streamed: bool) -> list[str]:
    """The reply as its client may hold it."""
    record = turn.record
    sent = turn.feed.events if streamed else record.events
    ending = _ending(record) + "".join(call.id for call in client_calls(record))
    return [_written(events) + ending for events in (sent, record.events)]


def client_calls(record: Record) -> list[ToolCall]:
    """A client would run them and answer at once, which leaves no room for a person's answer."""
    return [] if record.approvals else record.client_calls


def _written(events: Sequence[Event]) -> str:
    return "".join(map(Content().add, events))


def _ending(record: Record) -> str:
    """A pause's question, or a final output that the agent did not write out."""
    if record.paused:
        return spoken.question(record)
    if record.output is None:
        return "" if record.text.strip() else SILENT
    last = next((event.text for event in record.events[::-1] if isinstance(event, Text)), "")
    is_text = isinstance(record.output, str)
    text = record.output if is_text else json.dumps(record.output, ensure_ascii=False)
    if text in record.text or (not is_text and as_object(last) is not None):
        return ""
    return f"\n\n{text}" if record.text else text


def _calls(record: Record) -> Json:
    calls = [
        {
            "index": index,
            "id": call.id,
            "type": "function",
            "function": {"name": call.tool, "arguments": json.dumps(call.arguments)},
        }
        for index, call in enumerate(client_calls(record))
    ]
    return {"tool_calls": calls} if calls else {}


def _finish_reason(record: Record) -> str:
    if client_calls(record):
        return "tool_calls"
    return "stop" if record.finish_reason == "refusal" else record.finish_reason


def _usage(record: Record) -> Json:
    usage = record.usage
    return {
        "prompt_tokens": usage.input_tokens,
        "completion_tokens": usage.output_tokens,
        "total_tokens": usage.input_tokens + usage.output_tokens,
        "prompt_tokens_details": {"cached_tokens": usage.cached_input_tokens},
        "completion_tokens_details": {"reasoning_tokens": usage.reasoning_tokens},
    }
