"""A span for each step that has none, by OpenTelemetry's GenAI conventions.

Which steps a framework traces depends on its version, its settings and any instrumentation. So
this notes the spans that begin during a turn, and at its end adds those that are missing.
"""

import logging
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from opentelemetry import context, trace
from opentelemetry.sdk.trace import ReadableSpan, Span, SpanProcessor
from pydantic_core import to_json

from ...core.events import Usage
from ...core.steps import Response, Step
from ...providers import readable
from ...providers.masking import Mask, without_files
from ...turns.turn import Turn
from ...turns.values import Feature, Prepared
from ...window.messages import Media

logger = logging.getLogger(__name__)
OPERATION = "gen_ai.operation.name"
KINDS = {
    **dict.fromkeys(("chat", "generate_content", "text_completion", "LLM"), "model"),
    **dict.fromkeys(("execute_tool", "TOOL"), "tool"),
}
"""By a span's operation, or its kind in OpenInference."""
PROVIDERS = {
    "anthropic": "anthropic",
    "bedrock": "aws.bedrock",
    "gemini": "gcp.gen_ai",
    "": "unknown",
}
CURRENT: ContextVar["StepSpans"] = ContextVar("step_spans")


class _Traced(NamedTuple):
    """A step that another has a span for."""

    kind: str
    tool: object
    start: int
    end: int


@dataclass
class _Pending:
    id: str
    """Each run of a job repeats it."""
    above: context.Context
    parent: str
    kind: str
    start: int
    end: int = 0
    """Stays 0 if it was replayed."""
    usage: Usage = field(default_factory=Usage)
    attributes: dict[str, Any] = field(default_factory=dict)


class OthersSpans(SpanProcessor):
    def on_start(self, span: Span, parent_context: context.Context | None = None) -> None:
        if (spans := CURRENT.get(None)) and not spans.turn.done:  # a task may outlive its turn
            spans.others.append(span)


class StepSpans(Feature):
    """One turn's. With a `mask`, they have its text."""

    def __init__(self, turn: Turn, mask: Mask | None) -> None:
        self.others: list[ReadableSpan] = []
        self.files: Mapping[str, Media] = {}
        self.turn, self._mask = turn, mask
        self.usage = Usage()
        """Without what a job's earlier runs paid for. Complete once the spans are exported."""
        self._pending: list[_Pending] = []
        self._open: dict[Step, _Pending] = {}
        """A step is let go of as it ends, since each request repeats the one before."""

    @contextmanager
    def exporting(self, tracer: trace.Tracer) -> Iterator[None]:
        token = CURRENT.set(self)
        try:
            yield
        finally:
            CURRENT.reset(token)
            self._export(tracer)
            self.others.clear()

    def before_step(self, step: Step) -> None:
        start = int(step.started_at * 1e9)
        self._open[step] = _Pending(step.id, context.get_current(), step.parent, step.kind, start)
        self._pending.append(self._open[step])

    def after_step(self, step: Step) -> None:
        if (pending := self._open.pop(step, None)) and not step.replayed:
            pending.attributes, pending.usage = self._attributes(step), step.usage
            pending.end = time.time_ns()

    def _export(self, tracer: trace.Tracer) -> None:
        for step in list(self._open):
            self.after_step(step)
        traced = [each for span in self.others if (each := _as_step(span))]
        made: dict[str, context.Context] = {}
        for pending in [each for each in self._pending if each.end]:
            self.usage.add(pending.usage)
            if theirs := _closest(traced, pending):
                traced.remove(theirs)
                continue
            given = pending.attributes
            subject = given.get("gen_ai.tool.name") or given.get("gen_ai.request.model", "")
            span = tracer.start_span(
                f"{given[OPERATION]} {subject}".strip(),
                made.get(pending.parent, pending.above),
                trace.SpanKind.CLIENT if pending.kind == "model" else trace.SpanKind.INTERNAL,
                given,
                start_time=pending.start,
            )
            if "error.type" in given:
                span.set_status(trace.StatusCode.ERROR)
            span.end(pending.end)
            made[pending.id] = trace.set_span_in_context(span)

    def _attributes(self, step: Step) -> dict[str, Any]:
        found = _of_model(step) if step.kind == "model" else _of_tool(step)
        found["gen_ai.conversation.id"] = self.turn.key.session_id
        if step.reply is None and step.refusals:
            found["error.type"] = str(step.refusals[-1][0])
        elif step.reply is None and self.turn.error:
            found["error.type"] = self.turn.error.code
        if self._mask:
            try:
                for name, value in _content(step, self.files).items():
                    data = to_json(value, fallback=str)
                    found[name] = self._mask.text(data).decode(errors="replace")
            except Exception:
                logger.warning("a step's text is not in its span", exc_info=True)
        return {name: value for name, value in found.items() if value not in ("", None)}


def watching(prepared: Prepared) -> Prepared:
    """With the running turn's `StepSpans`, if it is traced."""
    if not (spans := CURRENT.get(None)) or spans.turn is not prepared.turn:
        return prepared
    spans.files = prepared.attachments.media
    return replace(prepared, features=[*prepared.features, spans])


def _of_tool(step: Step) -> dict[str, Any]:
    return {
        OPERATION: "execute_tool",
        "gen_ai.tool.name": step.name,
        "gen_ai.tool.call.id": step.call_id,
        "gen_ai.tool.type": "function",
    }


def _of_model(step: Step) -> dict[str, Any]:
    address, usage = urlsplit(step.url), step.usage
    openai = "azure.ai.openai" if ".azure." in address.netloc else "openai"
    found: dict[str, Any] = {
        OPERATION: "generate_content" if step.wire == "gemini" else "chat",
        "gen_ai.provider.name": PROVIDERS.get(step.wire, openai),
        "gen_ai.request.model": step.model,
        "gen_ai.agent.name": step.name,
        "server.address": address.hostname,
    }
    with suppress(ValueError):
        found["server.port"] = address.port or (443 if address.scheme == "https" else None)
    if usage.input_tokens or usage.output_tokens:
        found["gen_ai.usage.input_tokens"] = usage.input_tokens
        found["gen_ai.usage.output_tokens"] = usage.output_tokens
        found["gen_ai.usage.cache_read.input_tokens"] = usage.cached_input_tokens
    return found


def _content(step: Step, files: Mapping[str, Media]) -> dict[str, Any]:
    if step.kind == "tool":
        return {"gen_ai.tool.call.arguments": step.request, "gen_ai.tool.call.result": step.reply}
    if not step.request:
        return {}
    wire, framing = readable.format_of(step.url, step.request)
    body = without_files(step.request, files)  # a copy
    found = {"gen_ai.input.messages": readable.messages(wire, body)}
    if isinstance(step.reply, Response):
        events = readable.events(framing, step.reply.body)
        found["gen_ai.output.messages"] = [readable.reply(wire, events)]
    return found


def _as_step(span: ReadableSpan) -> _Traced | None:
    given = span.attributes or {}
    if not (kind := KINDS.get(str(given.get(OPERATION) or given.get("openinference.span.kind")))):
        return None
    tool = given.get("gen_ai.tool.name") or given.get("tool.name") if kind == "tool" else None
    return _Traced(kind, tool, span.start_time or 0, span.end_time or time.time_ns())


def _closest(traced: list[_Traced], step: _Pending) -> _Traced | None:
    """Of the spans of its kind that were open while it ran."""
    alike = (step.kind, step.attributes.get("gen_ai.tool.name"))
    found = [
        it for it in traced if it[:2] == alike and it.start <= step.end and step.start <= it.end
    ]
    return min(
        found, key=lambda it: abs(it.start - step.start) + abs(it.end - step.end), default=None
    )
