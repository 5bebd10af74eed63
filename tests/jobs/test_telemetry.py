"""What metrics and spans say of a job that ran more than once."""

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from app.server.core.errors import LeaseLostError
from app.server.extras.jobs import journal
from app.server.extras.telemetry.feature import TelemetryFeature
from tests.jobs import test_limits
from tests.jobs.test_limits import ended, held, resume, start, until
from tests.recordings.test_log import Job

serving = test_limits.serving


@pytest.fixture
def exported(monkeypatch):
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(trace, "get_tracer_provider", lambda: provider)
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "unused, with the owner's own provider")
    monkeypatch.delenv("OTEL_SDK_DISABLED", raising=False)
    return exporter


@pytest.mark.parametrize("cause", ["resume", "takeover", "outage"])
async def test_each_model_call_is_counted_and_traced_once(serving, exported, monkeypatch, cause):
    monkeypatch.setattr(journal, "FIRST_WAIT", 0.01)
    model, worker, runs = Job(), held(), []
    work = worker.run
    if cause != "takeover":
        worker.hold.set()

    async def run(run):
        runs.append(run)
        await model.ask("A?")
        outcome = await work(run)
        if len(runs) == 1:
            if cause == "outage":
                with run.model_call("agent", helper=False):
                    raise ConnectionError
            raise ValueError
        await model.ask("B?")
        return outcome

    worker.run = run
    async with serving(worker, extra=TelemetryFeature) as server:
        turn = start(server)
        await until(lambda: worker.turns)
        if cause == "takeover":
            turn.stop(LeaseLostError())
            await until(lambda: turn.done)
            worker.hold.set()
        if cause == "resume":
            await ended(server)
            assert (await resume(server)).status_code == 202
        await until(lambda: len(runs) == 2)
        assert (await ended(server)).turn == 1
    [telemetry] = [it for it in server.features if isinstance(it, TelemetryFeature)]
    figure = telemetry._metrics.registry.get_sample_value
    assert (len(model.sent), figure("agent_tokens_total", {"direction": "input"})) == (2, 6)
    for name in "turn", "chat m":
        spans = [span for span in exported.get_finished_spans() if span.name == name]
        assert sum(span.attributes.get("gen_ai.usage.input_tokens", 0) for span in spans) == 6, name
