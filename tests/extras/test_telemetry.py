import asyncio

import pytest
from opentelemetry import trace
from prometheus_client.parser import text_string_to_metric_families

from app.server.core.errors import StartupError
from app.server.core.settings import Settings
from app.server.extras.telemetry.feature import TelemetryFeature
from app.server.extras.telemetry.traces import exporting
from app.server.web.server import Server
from tests.extras.services import Collector, bearer, http_server, with_extras
from tests.harness import Fail, Gate, error_code, new_id, wait_for

REMOTE = {"X-Forwarded-For": "203.0.113.7"}


def figures(server):
    families = text_string_to_metric_families(server.http.get("/metrics").text)
    samples = (sample for family in families for sample in family.samples)
    return {" ".join([s.name, *s.labels.values()]): s.value for s in samples}


def test_metrics_count_what_happened(serve, model):
    server = serve(with_extras(store="sqlite"), AGENT_AUTH="none", AGENT_CACHE_MAX_SESSIONS=1)
    session, gate, once = new_id(), Gate(), {"Idempotency-Key": "once"}
    first = server.post_later(model.script(gate, "Done."), session)
    gate.wait()
    second = server.post_later("Second", session, once)
    wait_for(lambda: figures(server)["agent_turns_active"] == 2)
    gate.open()
    assert first.result().is_success and second.result().is_success
    assert figures(server)["agent_cache_hits_total"] == 1
    server.ask("Second", session, once)
    server.ask("Another session")
    server.post(model.script(Fail()), session)
    server.post("Out of step", session, expect_turn=9)

    seen = figures(server)
    expected = {
        "agent_turns_total completed": 3,
        "agent_turns_total replayed": 1,
        "agent_turns_total turn_failed": 1,
        "agent_turns_total turn_mismatch": 1,
        "agent_turns_active": 0,
        "agent_turn_seconds_count": 4,
        "agent_queue_wait_seconds_count": 6,
        "agent_tokens_total input": 30,
        "agent_tokens_total output": 15,
        "agent_cache_misses_total": 1,
        "agent_cache_sessions": 1,
    }
    assert {name: seen[name] for name in expected} == expected
    for name in ("cache_evictions_total", "cache_bytes", "queue_wait_seconds_sum"):
        assert seen[f"agent_{name}"] > 0
    assert session not in "".join(seen)
    assert error_code(server.http.get("/metrics", headers=REMOTE)) == (403, "forbidden")


def test_the_metrics_key_opens_metrics_and_nothing_else(serve):
    users = {"AGENT_AUTH": "api-key", "AGENT_API_KEYS": "ana:hers"}
    server = serve(with_extras(), AGENT_METRICS_KEY="scraper", **users)
    assert server.http.get("/metrics", headers=REMOTE | bearer("scraper")).is_success
    for headers in (None, bearer("hers")):
        assert error_code(server.http.get("/metrics", headers=headers))[0] == 401
    assert error_code(server.post("Hi", headers=bearer("scraper")))[0] == 401


def test_no_span_is_recorded_until_an_endpoint_is_set(serve):
    recording = "__import__('opentelemetry.trace').trace.get_current_span().is_recording()"
    project = with_extras().edited("app/tools.py", '"Saved."', f"str({recording})")
    server = serve(project, arguments=["--demo"])
    assert server.ask("note: this")["tool_calls"][0]["result"] == "False"


def test_content_can_be_asked_for_and_shutdown_sends_the_last_spans(serve):
    with http_server(collector := Collector()) as url:
        server = serve(
            with_extras(),
            OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=url,
            OTEL_BSP_SCHEDULE_DELAY=600_000,
            OTEL_SERVICE_NAME="front-desk",
            AGENT_TRACE_CONTENT="true",
        )
        server.ask("A prompt to trace", session := new_id())
        server.process.terminate()
        collector.turn(session)
    assert b"A prompt to trace" in collector.raw and b"front-desk" in collector.raw
    assert not any("/ping" in span.name for span in collector.spans)


@pytest.mark.parametrize(("name", "value"), [("ENDPOINT", "localhost:1"), ("PROTOCOL", "grpc")])
async def test_a_bad_setting_stops_the_start(monkeypatch, name, value):
    with http_server(Collector()) as url:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", url)
        monkeypatch.setenv(f"OTEL_EXPORTER_OTLP_{name}", value)
        with pytest.raises(StartupError, match=f"OTEL_EXPORTER_OTLP_{name} must"):
            await exporting("agent", "OTEL_EXPORTER_OTLP_ENDPOINT", with_content=False).__aenter__()


@pytest.mark.parametrize(
    ("variables", "traced"),
    [
        ({"OTEL_TRACES_EXPORTER": "None"}, False),
        ({"OTEL_SDK_DISABLED": "TRUE"}, False),
        ({"OTEL_EXPORTER_OTLP_TRACES_PROTOCOL": "http/protobuf"}, True),
    ],
)
def test_the_switches_come_before_the_protocol(monkeypatch, variables, traced):
    providers = []
    monkeypatch.setattr(trace, "set_tracer_provider", providers.append)
    server = Server(Settings(), lambda *_: None, None)
    with http_server(collector := Collector()) as url:
        general = {"OTEL_EXPORTER_OTLP_ENDPOINT": url, "OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}
        for name, value in (general | variables).items():
            monkeypatch.setenv(name, value)
        telemetry = TelemetryFeature(server)

        async def serving():
            async with telemetry.lifespan():
                for provider in providers:
                    provider.get_tracer("test").start_span("sent").end()

        asyncio.run(serving())
    assert [span.name for span in collector.spans] == ["sent"] * traced
