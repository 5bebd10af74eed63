"""Whatever a body holds, it is refused clearly or taken whole, and at a bounded cost."""

import base64
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.server.web import elements
from tests.harness import error_code, new_id, render

pytestmark = pytest.mark.xdist_group("bodies")
SEEDED = settings(max_examples=150, deadline=None, derandomize=True, database=None)
TEXT = st.text(max_size=12) | st.text('"\\,[{}]: \n\x00/é', max_size=12)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=8,
)
FILE = st.fixed_dictionaries(
    {"data": st.binary(max_size=9).map(lambda data: base64.b64encode(data).decode()) | TEXT},
    optional={"name": TEXT, "media_type": st.sampled_from(["text/plain", "image/png"]) | TEXT},
)
DECISION = st.fixed_dictionaries(
    {"id": TEXT}, optional={"approved": st.booleans(), "arguments": JSON, "answer": JSON}
)
FIELDS = {
    "context": st.dictionaries(TEXT, JSON, max_size=3),
    "files": st.lists(FILE, max_size=2),
    "approvals": st.lists(DECISION, max_size=1),
    "expect_turn": st.integers(1, 2),
    "stream": st.booleans(),
    "background": st.booleans(),
}


@pytest.fixture(scope="module")
def server(serve_module):
    return serve_module(render(protocols=("ag-ui", "responses")))


@st.composite
def spoiled(draw, bodies):
    """Often a sound body; else with one field replaced, or with some bytes changed."""
    body, harm = draw(bodies), draw(st.sampled_from(["none", "none", "field", "bytes"]))
    if harm == "field":
        body[draw(st.sampled_from(sorted(body)))] = draw(JSON)
    data = json.dumps(body, ensure_ascii=draw(st.booleans())).encode()
    if harm == "bytes":
        at = draw(st.integers(0, len(data)))
        odd = st.sampled_from([b"", b"e999", b"9" * 5000, rb"\ud800"]) | st.binary(max_size=2)
        data = data[:at] + draw(odd) + data[at + draw(st.integers(0, 2)) :]
    return data


def send(server, method, path, data, **headers):
    response = server.http.request(method, path, content=data, headers=headers)
    assert response.status_code < 500, f"{response.text}\n{server.log[-2000:]}"
    assert response.is_success or response.json()["error"]["message"]
    return response


@SEEDED
@given(data=spoiled(st.fixed_dictionaries({"prompt": TEXT}, optional=FIELDS)))
def test_an_invocation_is_saved_whole_or_not_at_all(server, model, data):
    session, calls = new_id(), len(model.questions)
    headers = {"X-Session-Id": session, "Idempotency-Key": "key"}
    if send(server, "POST", "/invocations", data, **headers).is_error:
        assert (server.session(session).status_code, len(model.questions)) == (404, calls)
        return
    assert '"type":"done"' in server.session(session, suffix="/stream").text
    body, [first, _] = json.loads(data), server.session(session).json()["messages"]
    assert len(first.get("files", ())) == len(body.get("files") or ())
    if (body.get("prompt") or "").strip():
        assert first["content"] == body["prompt"]
        assert body["prompt"] in "".join(model.questions[-1].texts("user"))


@pytest.fixture(scope="module")
def session(server):
    return server.ask("first")["session_id"]


@SEEDED
@given(data=spoiled(st.fixed_dictionaries({"title": TEXT, "turn": st.integers(0)})))
def test_a_rename_or_a_cancel_changes_at_most_the_title(server, session, data):
    expected = server.session(session).json()
    if send(server, "PATCH", f"/sessions/{session}", data).is_success:
        expected["title"] = " ".join(json.loads(data)["title"].split())
    assert not send(server, "POST", f"/sessions/{session}/cancel", data).json().get("cancelled")
    assert server.session(session).json() == expected


def counted(value):
    items = value.values() if isinstance(value, dict) else value
    if not isinstance(value, dict | list):
        return 0
    return max(1, len(items)) + sum(map(counted, items))


@SEEDED
@given(value=st.lists(JSON), indent=st.none() | st.just(1))
def test_elements_are_counted_as_a_parser_would(value, indent):
    data, count = json.dumps(value, indent=indent).encode(), counted(value)
    verdicts = [elements.has_more(data, limit) for limit in (count - 1, count)]
    assert verdicts == [True, False]


@pytest.mark.parametrize(
    ("path", "field", "count", "named"),
    [
        ("/invocations", "unknown", 200_000, "body has over 200000"),
        ("/invocations", "context", 50_001, "context has over 50000"),
        ("/ag-ui", "state", 50_001, "state has over 50000"),
        ("/v1/responses", "tools", 25_001, "tools has over 25000"),
        ("/v1/responses", "tools", 501, "over 500 tools"),
    ],
)
def test_too_many_elements_are_refused(server, path, field, count, named):
    response = server.http.post(path, json={field: [0] * count})
    assert error_code(response) == (413, "too_large")
    assert named in response.json()["error"]["message"]


def test_thousands_of_problems_are_only_counted(server):
    response = server.post(approvals=[0] * 6000)
    assert error_code(response) == (400, "invalid_request")
    assert "6000 values" in response.json()["error"]["message"]


def test_large_bodies_of_real_use_pass(server, model):
    source = json.dumps([{"a": '"\\'}] * 150_000)
    file = {"name": "data.txt", "data": base64.b64encode(b"word " * 100_000).decode()}
    assert server.ask("hi", context={"source": source}, files=[file])["turn"] == 1
    messages = [
        {"id": str(n), "role": ("user", "assistant")[n % 2], "content": f"[{n}, {{}}]"}
        for n in range(5001)
    ]
    run = {"threadId": new_id(), "runId": "r", "messages": messages}
    assert "RUN_FINISHED" in server.http.post("/ag-ui", json=run).text
    assert model.questions[-1].texts("user")[-1] == "[5000, {}]"
