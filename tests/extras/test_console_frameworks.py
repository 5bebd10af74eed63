"""The promise `explained`, and a span for each step: in six frameworks, and on five wires."""

import base64
import json
from collections import Counter
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import pytest

from tests.extras.services import Collector, attributes, http_server
from tests.harness import Call, Fail, Model, Server, new_id, render, wait_for
from tests.harness.files import png, upload
from tests.harness.scripted import scripted_model
from tests.harness.stores import store_variables

pytestmark = pytest.mark.xdist_group("console-frameworks")
WIRES = {
    ("strands", "bedrock"): "bedrock",
    ("openai-agents", "openai"): "openai_responses",
    ("adk", "gemini"): "gemini",
    ("langgraph", "anthropic"): "anthropic",
    ("autogen", "openai"): "openai_chat",
    ("maf", "openai"): "openai_chat",
}
STEPS = {"chat": "model", "generate_content": "model", "execute_tool": "tool"}


@contextmanager
def traced(framework, provider, endpoint):
    wire, model = WIRES[framework, provider], Model()
    project = render(framework, "sqlite", provider, extras=("console", "telemetry"))
    with ExitStack() as stack:
        server = Server(
            project.with_agent("consulting"),
            **stack.enter_context(scripted_model(model, provider)) | store_variables("sqlite"),
            AGENT_OPENAI_API="responses" if wire == "openai_responses" else "chat-completions",
            OTEL_EXPORTER_OTLP_ENDPOINT=endpoint,
            OTEL_BSP_SCHEDULE_DELAY=50,
        )
        stack.callback(server.kill)
        yield SimpleNamespace(server=server, model=model, wire=wire)


@pytest.fixture(scope="module", params=WIRES, ids="-".join)
def desk(request):
    with http_server(collector := Collector()) as endpoint, traced(*request.param, endpoint) as it:
        it.collector = collector
        yield it


def consulted(desk, session):
    """Runs a turn with a helper. Returns the tool's arguments, and what the model received."""
    question, before = desk.model.script("It is 42."), len(desk.model.questions)
    arguments = {"request" if desk.server.project.framework == "adk" else "question": question}
    desk.server.ask(desk.model.script(Call("consult", arguments), "They say 42."), session)
    return arguments, [asked.body for asked in desk.model.questions[before:]]


def read_turn(desk, session, turn):
    response = desk.server.http.get(f"/admin/sessions/{session}/turns/{turn}")
    assert response.status_code == 200, response.text
    return response.json()


def test_each_step_is_shown_as_it_was_sent_with_helpers_nested(desk):
    desk.server.ask("Hello", session := new_id())
    arguments, received = consulted(desk, session)
    first, tool, helper, last = read_turn(desk, session, 2)["steps"]
    assert [step["request"] for step in (first, helper, last)] == received
    assert (tool["kind"], tool["name"], tool["arguments"]) == ("tool", "consult", arguments)
    assert "It is 42." in tool["result"]
    assert [step["parent"] for step in (first, tool, helper, last)] == [
        None,
        None,
        tool["id"],
        None,
    ]
    for step in first, helper, last:
        assert (step["wire"], step["usage"]["output_tokens"]) == (desk.wire, 5)
        assert step["seconds"] > 0 and step["cost_usd"] > 0 and step["reply"]["content_type"]

    messages = last["readable"]["messages"]
    roles = ["system", "user", "assistant", "user", "assistant", "tool"]
    assert [message["role"] for message in messages] == roles
    assert "You are under test." in messages[0]["parts"][0]["content"]
    assert messages[1]["parts"] == [{"type": "text", "content": "Hello"}]
    [offered] = last["readable"]["tools"]
    assert (offered["name"], offered["description"]) == ("consult", "Ask the expert.")
    assert offered["parameters"]["properties"].keys() == arguments.keys()
    [call] = first["readable"]["reply"]["parts"]
    assert (call["type"], call["name"], call["arguments"]) == ("tool_call", "consult", arguments)
    assert last["readable"]["reply"]["parts"] == [{"type": "text", "content": "They say 42."}]


def test_a_failed_first_turn_shows_the_request_and_the_refusal(desk):
    prompt, session = desk.model.script(Fail(400, "Not like that.")), new_id()
    assert desk.server.post(prompt, session).status_code == 502
    shown = read_turn(desk, session, 1)
    assert (shown["error"]["code"], shown["prompt"]) == ("turn_failed", prompt)
    step = shown["steps"][-1]
    assert step["request"] == desk.model.asked(prompt)[-1].body
    assert (step["reply"], step["cost_usd"], step["refusals"][-1]["status"]) == (None, None, 400)
    assert "Not like that." in step["refusals"][-1]["message"]


def test_a_files_id_stands_in_for_its_bytes(desk):
    data, session = png(), new_id()
    desk.server.ask(prompt := new_id(), session, files=[upload("a.png", data)])
    [step] = read_turn(desk, session, 1)["steps"]
    parts = (part for message in step["readable"]["messages"] for part in message["parts"])
    [name] = [part["file_id"] for part in parts if part["type"] == "file"]
    text = base64.b64encode(data).decode()
    assert text not in json.dumps(step)
    restored = json.loads(json.dumps(step["request"]).replace(f"[bytes of {name}]", text))
    assert restored == desk.model.questions[-1].body and prompt in json.dumps(restored)
    assert desk.server.http.get(f"/admin/sessions/{session}/files/{name}").content == data


def test_each_step_has_one_span_and_no_text(desk):
    arguments, _ = consulted(desk, session := new_id())
    turn = desk.collector.turn(session)
    wait_for(lambda: any(span.span_id == turn.parent_span_id for span in desk.collector.spans))
    spans = [(span, attributes(span)) for span in desk.collector.below(turn)]
    steps = [(STEPS.get(given.get("gen_ai.operation.name")), span, given) for span, given in spans]
    assert Counter(kind for kind, *_ in steps if kind) == {"model": 3, "tool": 1}
    [(tool, given)] = [(span, given) for kind, span, given in steps if kind == "tool"]
    assert (tool.name, given["gen_ai.tool.name"]) == ("execute_tool consult", "consult")
    calls = [(span, given) for kind, span, given in steps if kind == "model"]
    if desk.wire != "anthropic":  # whose SDK makes its spans before the server makes the tool's
        assert [span in desk.collector.below(tool) for span, _ in calls].count(True) == 1
    for _, given in calls:
        assert given["gen_ai.request.model"] and given["gen_ai.usage.output_tokens"] == 5
    for text in (*arguments.values(), "It is 42.", "They say"):
        assert text.encode() not in desk.collector.raw
