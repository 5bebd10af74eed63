"""A turn as a response object and as its stream of events. Both come from `Output`."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator, Sequence

from ...conversations.responses import facts
from ...core.events import (
    Event,
    Progress,
    Reasoning,
    Replace,
    Speaker,
    Text,
    ToolCall,
    ToolResult,
)
from ...sessions import transcript
from ...sessions.formats import Record
from ...sessions.waiting import roles_in
from ...web.routes.schemas import Json
from ..revisions import revised
from .ids import call_ids
from .replay import restored
from .schemas import FIXED, SERVER_LABEL

INCOMPLETE = {"length": "max_output_tokens", "content_filter": "content_filter"}
NOT_KEPT = "The files that tools attached were not kept, since `store` is false."
PROGRESS = "keepalive"
"""The API has no event for progress, and this is the one that every client passes over."""


class Output:
    """Builds a response's items, and yields the events that announce them.

    A call is held back until it has a result or the turn ends. Only then is it known whether the
    agent ran it, the client must, or it needs approval.
    """

    def __init__(self, record: Record) -> None:
        self._record = record
        self._facts = facts(record)
        self._stem = stem_for(record)
        self._decided = {call: asked for asked, call, _ in self._facts.get("decisions", ())}
        self._calls = {c.id: c for c in record.resumed if c.id not in self._facts["given"]}
        self._items: list[Json] = []
        self._text: list[str] = []
        self._said: list[str] = []
        self._thought: list[str] = []
        self._speaker: Json = {}
        self._open_id = ""
        self._used: Counter[str] = Counter()
        self._steps = 0

    def add(self, event: Event) -> Iterator[Json]:
        if isinstance(event, Text):
            yield from self._say(event.text)
        elif isinstance(event, Reasoning):
            yield from self._think(event.text)
        elif isinstance(event, Progress):
            name = call.tool if (call := self._calls.get(event.id)) else None
            yield {"type": PROGRESS, "call_id": event.id, "name": name, "progress": event.message}
        elif isinstance(event, Speaker):
            yield from self._close()
            self._speaker = {"speaker": event.name}
        elif isinstance(event, Replace):
            # Deltas cannot be taken back, but `done` events can differ.
            *self._said, latest = revised([*self._said, *self._open_text()] or [""], event.text)
            if self._text:
                self._text = [latest]
            else:
                self._said.append(latest)
        else:
            yield from self._step(event)

    def _say(self, text: str) -> Iterator[Json]:
        if not self._text:
            yield from self._close()
            self._open_id = self._id("msg")
            yield self._item_event("added", self._message([], "in_progress"))
            yield self._part_event("content_part.added", part=text_part(""))
        self._text.append(text)
        yield self._part_event("output_text.delta", delta=text, logprobs=[])

    def _think(self, text: str) -> Iterator[Json]:
        if not self._thought:
            yield from self._close()
            self._open_id = self._id("rs")
            yield self._item_event("added", self._reasoning(""))
            yield self._summary_event("part.added", part=_summary(""))
        self._thought.append(text)
        yield self._summary_event("text.delta", delta=text)

    def _step(self, event: ToolCall | ToolResult) -> Iterator[Json]:
        yield from self._close()
        self._steps += 1
        if isinstance(event, ToolCall):
            self._calls[event.id] = event
        elif (call := self._calls.pop(event.id, None)) and self._facts.get("mcp"):
            yield from self._mcp_call(call, event.result)
        elif call:
            yield from self._function_call(call, call.id)
            item = {"type": "function_call_output", "id": self._id("fco"), "status": "completed"}
            yield from self._whole(item | {"call_id": call.id, "output": event.result})

    def end(self, saved: Record) -> Iterator[Json]:
        """A reader in another process began with the record as the turn did."""
        self._record = saved
        yield from self._close(status_of(self._record))
        for call, call_id in zip(self._record.client_calls, call_ids(self._record), strict=True):
            self._steps += 1
            yield from self._function_call(call, call_id)
        for approval, call in self._record.approvals.items():
            item = {"type": "mcp_approval_request", "id": approval, "server_label": SERVER_LABEL}
            if self._record.is_question(approval):
                item["question"] = self._record.questions.get(approval, call.arguments)
            if role := roles_in(self._record).get(approval):
                item["approver_role"] = role  # clients take an item with a `role` for a message
            yield from self._whole(item | {"name": call.tool, "arguments": _arguments(call)})

    def response(self, status: str, error: Json | None = None) -> Json:
        record, completed = self._record, status == "completed"
        reason = INCOMPLETE[record.finish_reason] if status == "incomplete" else None
        warnings = [*self._facts.get("warnings", ()), *record.warnings]
        files = transcript.listed(record.tool_files)
        if files and self._facts["echo"].get("store") is False:
            files, warnings = {}, [*warnings, NOT_KEPT]
        # A filter may have removed all of a message.
        items = [item for item in self._items if item.get("content") != [text_part("")]]
        usage = {
            "input_tokens": record.usage.input_tokens,
            "output_tokens": record.usage.output_tokens,
            "total_tokens": record.usage.input_tokens + record.usage.output_tokens,
            "input_tokens_details": {
                "cached_tokens": record.usage.cached_input_tokens,
                "cache_write_tokens": 0,
            },
            "output_tokens_details": {"reasoning_tokens": record.usage.reasoning_tokens},
        }
        return {
            "id": self._facts["id"],
            "object": "response",
            "status": status,
            "output": items if completed or reason else [],
            "usage": None if status == "in_progress" else usage,
            "completed_at": record.at // 1_000_000 if completed else None,
            "error": error,
            "background": False,
            **self._facts["echo"],
            **FIXED,
            "truncation": "auto",
            "service_tier": "default",
            "incomplete_details": reason and {"reason": reason},
            **dict.fromkeys(("safety_identifier", "prompt_cache_key")),
            **files,
            **({"warnings": warnings} if warnings else {}),
        }

    def _open_text(self) -> list[str]:
        return ["".join(self._text)] if self._text else []

    def _close(self, status: str = "completed") -> Iterator[Json]:
        if self._thought:
            text, self._thought = "".join(self._thought), []
            yield self._summary_event("text.done", text=text)
            yield self._summary_event("part.done", part=_summary(text))
            yield self._done(self._reasoning(text))
        for text in self._open_text():
            self._text = []
            self._said.append(text)
            yield self._part_event("output_text.done", text=text, logprobs=[])
            yield self._part_event("content_part.done", part=text_part(text))
            yield self._done(self._message([text_part(text)], status))

    def _mcp_call(self, call: ToolCall, result: str) -> Iterator[Json]:
        """To a client this is a call that the server has run, which it must not run again."""
        approval = self._decided.pop(call.id, None)
        item: Json = {"type": "mcp_call", "id": self._id("mcp"), "server_label": SERVER_LABEL}
        item |= {"name": call.tool, "approval_request_id": approval}
        yield self._item_event("added", item | {"arguments": "", "status": "in_progress"})
        place, text = {"item_id": item["id"], "output_index": len(self._items)}, _arguments(call)
        status = "failed" if approval in self._facts.get("denied", ()) else "completed"
        yield {"type": "response.mcp_call_arguments.done", **place, "arguments": text}
        yield {"type": f"response.mcp_call.{status}", **place}
        yield self._done(item | {"arguments": text, "output": result, "status": status})

    def _function_call(self, call: ToolCall, call_id: str) -> Iterator[Json]:
        item = {
            "type": "function_call",
            "id": self._id("fc"),
            "call_id": call_id,
            "name": call.tool,
        }
        yield self._item_event("added", item | {"arguments": "", "status": "in_progress"})
        place, text = {"item_id": item["id"], "output_index": len(self._items)}, _arguments(call)
        kind = "response.function_call_arguments"
        yield {"type": f"{kind}.delta", **place, "delta": text}
        yield {"type": f"{kind}.done", **place, "name": call.tool, "arguments": text}
        yield self._done(item | {"arguments": text, "status": "completed"})

    def _whole(self, item: Json) -> Iterator[Json]:
        yield self._item_event("added", item)
        yield self._done(item)

    def _done(self, item: Json) -> Json:
        event = self._item_event("done", item)
        self._items.append(item)
        return event

    def _item_event(self, step: str, item: Json) -> Json:
        index = len(self._items)
        return {"type": f"response.output_item.{step}", "output_index": index, "item": item}

    def _part_event(self, kind: str, **fields: object) -> Json:
        place = {"item_id": self._open_id, "output_index": len(self._items), "content_index": 0}
        return {"type": f"response.{kind}", **place, **fields}

    def _summary_event(self, kind: str, **fields: object) -> Json:
        place = {"item_id": self._open_id, "output_index": len(self._items), "summary_index": 0}
        return {"type": f"response.reasoning_summary_{kind}", **place, **fields}

    def _message(self, content: list[Json], status: str) -> Json:
        item = {"type": "message", "id": self._open_id, "role": "assistant", "status": status}
        return {**item, "content": content, **self._speaker}

    def _reasoning(self, text: str) -> Json:
        return {
            "type": "reasoning",
            "id": self._open_id,
            "summary": [_summary(text)] if text else [],
        }

    def _id(self, prefix: str) -> str:
        # Counting calls and results keeps an item's id when a filter removes a message before it.
        number = self._steps if "ids" in self._facts else len(self._items)
        name = f"{prefix}_{self._stem}_{number}"
        self._used[name] += 1
        return name if self._used[name] == 1 else f"{name}_{self._used[name]}"


def stem_for(record: Record) -> str:
    """What its items' ids have in common. Without a stem of its own, they lead nowhere."""
    noted = facts(record)
    return noted.get("stem") or hashlib.sha256(noted["id"].encode()).hexdigest()[:24]


def status_of(record: Record) -> str:
    return "incomplete" if record.finish_reason in INCOMPLETE else "completed"


def final_response(record: Record, live: Sequence[Event] = ()) -> Json:
    output = Output(record)
    for event in restored(record, live):
        list(output.add(event))
    list(output.end(record))
    return output.response(status_of(record))


def text_part(text: str) -> Json:
    return {"type": "output_text", "text": text, "annotations": [], "logprobs": []}


def _summary(text: str) -> Json:
    return {"type": "summary_text", "text": text}


def _arguments(call: ToolCall) -> str:
    return json.dumps(call.arguments, ensure_ascii=False)
