"""A span for each turn. FastAPI's goes above it, and its steps' below."""

import asyncio
import os
import re
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, nullcontext
from functools import cache

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import Event, ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExportResult
from opentelemetry.util.types import Attributes

from ...core.errors import StartupError
from ...providers.masking import Mask
from ...turns.turn import Turn
from .steps import OthersSpans, StepSpans

SCOPE = __name__.rsplit(".", 3)[0]
# Each framework has its own names for prompts, so text is dropped unless it is known to be safe.
SAFE_TEXT = re.compile(
    r"app\..*|(error|exception)\.type|http\.(route|request\.method)|server\.address|mcp\.method\.name"
    r"|gen_ai\.(system|(operation|provider|agent|tool|workflow)\.name|(request|response)\.model"
    r"|(conversation|response|agent|tool\.call)\.id|response\.finish_reasons|tool\.(type|status)"
    r"|output\.type)"
)


@contextmanager
def turn_span(tracer: trace.Tracer, keys: set[str] | None, turn: Turn) -> Iterator[None]:
    """With `keys`, the steps' spans have their text, less those."""
    names = {"gen_ai.conversation.id": turn.key.session_id, "app.request_id": turn.request_id}
    names["gen_ai.operation.name"] = "invoke_agent"
    with tracer.start_as_current_span("turn", attributes=names) as span:
        mask = None if keys is None else Mask(turn.caller.token, *keys)
        steps = StepSpans(turn, mask)
        with steps.exporting(tracer) if span.is_recording() else nullcontext():
            yield
        span.set_attributes({"app.turn": turn.record.turn, "app.outcome": turn.outcome})
        if turn.began and not turn.replayed:
            span.set_attribute("gen_ai.usage.input_tokens", steps.usage.input_tokens)
            span.set_attribute("gen_ai.usage.output_tokens", steps.usage.output_tokens)
        if turn.error:
            span.set_status(trace.StatusCode.ERROR)


@asynccontextmanager
async def exporting(
    service: str, variable: str, with_content: bool, is_global: bool = True
) -> AsyncIterator[trace.Tracer]:
    """Unless `is_global`, only the server's spans: a framework's go to the global provider."""
    if not isinstance(owners := trace.get_tracer_provider(), trace.ProxyTracerProvider):
        if isinstance(owners, TracerProvider):
            _watch(owners)
        yield trace.get_tracer(SCOPE)
        return
    if not os.environ[variable].lower().startswith(("http://", "https://")):
        raise StartupError(f"{variable} must be a URL, such as http://localhost:4318.")
    for name in ("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "OTEL_EXPORTER_OTLP_PROTOCOL"):
        if (protocol := os.environ.get(name, "").strip().lower()) == "http/protobuf":
            break  # the signal's own option outranks the general one
        if protocol:
            raise StartupError(f"{name} must be http/protobuf, which collectors take on port 4318.")
    resource = Resource.create({"service.name": service}).merge(OTELResourceDetector().detect())
    provider = TracerProvider(resource=resource, shutdown_on_exit=False)
    exporter = OTLPSpanExporter() if with_content else ContentFreeExporter()
    provider.add_span_processor(BatchSpanProcessor(exporter))
    if is_global:
        _watch(provider)
        trace.set_tracer_provider(provider)
    try:
        yield provider.get_tracer(SCOPE)
    finally:
        end = provider.force_flush if is_global else provider.shutdown  # a script may start again
        # A collector that is down must not hold up the exit.
        await asyncio.wait([asyncio.create_task(asyncio.to_thread(end))], timeout=3)


@cache  # a script starts the server for each turn
def _watch(provider: TracerProvider) -> None:
    provider.add_span_processor(OthersSpans())


class ContentFreeExporter(OTLPSpanExporter):
    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        return super().export([_without_content(span) for span in spans])


def _without_content(span: ReadableSpan) -> ReadableSpan:
    return ReadableSpan(
        name=span.name,
        context=span.context,
        parent=span.parent,
        resource=span.resource,
        attributes=_safe(span.attributes),
        events=[Event(e.name, _safe(e.attributes), e.timestamp) for e in span.events],
        links=[trace.Link(link.context, _safe(link.attributes)) for link in span.links],
        kind=span.kind,
        status=trace.Status(span.status.status_code),
        start_time=span.start_time,
        end_time=span.end_time,
        instrumentation_scope=span.instrumentation_scope,
    )


def _safe(attributes: Attributes) -> Attributes:
    return {
        name: value
        for name, value in (attributes or {}).items()
        if isinstance(value, int | float) or SAFE_TEXT.fullmatch(name)
    }
