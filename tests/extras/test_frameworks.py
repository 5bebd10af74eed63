"""MCP tools and traces, which meet each framework's own code."""

import json
import sys

import pytest

from tests.extras.services import (
    MCP_SCRIPT,
    Collector,
    HttpMcpServer,
    attributes,
    http_server,
    with_extras,
)
from tests.harness import FRAMEWORKS, Call, Fail, new_id, wait_for

pytestmark = pytest.mark.xdist_group("extras-frameworks")
EMIT_SPANS = {"strands", "adk", "autogen", "maf"}


@pytest.fixture(scope="module")
def collector():
    collector = Collector()
    with http_server(collector) as collector.url:
        yield collector


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    remote = HttpMcpServer()
    path = tmp_path_factory.mktemp("mcp") / "mcp.json"
    servers = {
        "local": {"command": sys.executable, "args": [MCP_SCRIPT]},
        "remote": {"url": remote.url},
        "gated": {"url": remote.url, "tools": ["total"], "needsApproval": True},
    }
    path.write_text(json.dumps({"mcpServers": servers}))
    try:
        remote.start()
        yield path
    finally:
        remote.stop()


@pytest.fixture(scope="module", params=FRAMEWORKS)
def server(request, serve_module, config, collector):
    server = serve_module(
        with_extras(request.param),
        AGENT_MCP_CONFIG=config,
        OTEL_EXPORTER_OTLP_ENDPOINT=collector.url,
        OTEL_BSP_SCHEDULE_DELAY=50,
    )
    yield server
    server.kill()


@pytest.mark.parametrize("name", ["local", "remote"])
def test_an_mcp_tool_is_offered_called_and_remembered(server, model, name):
    session = new_id()
    arguments = {"items": [{"name": "fig", "count": 2}, {"name": "yam"}], "unit": "kg"}
    prompt = model.script(Call(f"{name}_total", arguments), "Counted.")
    assert server.ask(prompt, session)["tool_calls"][0]["result"] == "3 kg"
    offered = {t["function"]["name"]: t["function"] for t in model.asked(prompt)[0].body["tools"]}
    assert offered[f"{name}_total"]["description"] == "Count the items."
    assert "count" in json.dumps(offered[f"{name}_total"]["parameters"])
    server.ask("And then?", session)
    assert ["3 kg" in text for role, text in model.saw(prompt) if role == "tool"] == [True]


@pytest.mark.parametrize(
    ("answer", "result"),
    [
        ({"approved": True}, "2 kg"),
        ({"approved": True, "arguments": {"items": [], "unit": "lb"}}, "0 lb"),
        ({"approved": False, "reason": "Not today"}, "Their reason: Not today"),
    ],
)
def test_an_mcp_tool_can_need_approval(server, model, answer, result):
    session, arguments = new_id(), {"items": [{"name": "fig", "count": 2}], "unit": "kg"}
    paused = server.ask(prompt := model.script(Call("gated_total", arguments)), session)
    [approval] = paused["approvals"]
    assert (approval["arguments"], paused["tool_calls"]) == (arguments, [])
    done = server.ask(None, session, approvals=[{"id": approval["id"], **answer}])
    assert [result in call["result"] for call in done["tool_calls"]] == [True]
    assert [result in text for role, text in model.saw(prompt) if role == "tool"] == [True]


def test_sessions_share_one_mcp_process(server, model):
    replies = [server.post_later(model.script(Call("local_pid"))) for _ in range(3)]
    (pid,) = {reply.result().json()["tool_calls"][0]["result"] for reply in replies}
    assert pid.isdigit()


def test_the_turn_span_is_above_the_frameworks_and_below_the_callers(server, model, collector):
    session, trace_id = new_id(), new_id() + new_id()
    headers = {"traceparent": f"00-{trace_id}-{new_id()}-01", "X-Request-Id": "request-7"}
    server.ask(model.script(Call("list_notes")), session, headers)
    turn = collector.turn(session)
    assert turn.trace_id.hex() == trace_id
    assert attributes(turn) == {
        "gen_ai.conversation.id": session,
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.usage.input_tokens": 20,
        "gen_ai.usage.output_tokens": 10,
        "app.request_id": "request-7",
        "app.turn": 1,
        "app.outcome": "completed",
    }
    if server.project.framework in EMIT_SPANS:
        wait_for(lambda: any("list_notes" in span.name for span in collector.below(turn)))


def test_spans_hold_no_content(server, model, collector):
    session, failed, secret = new_id(), new_id(), f"secret-{new_id()}"
    calls = [Call("add_note", {"text": secret}), Call("whoami")]
    calls.append(Call("local_total", {"items": [], "unit": secret}))
    server.ask(model.script(calls, secret, prompt=f"a {secret}"), session, context={"a": secret})
    server.post(model.script(Fail(400, secret), prompt=f"b {secret}"), failed)
    assert attributes(collector.turn(failed))["app.outcome"] == "turn_failed"
    assert collector.turn(failed).status.code == 2  # error
    collector.turn(session)
    assert secret.encode() not in collector.raw
