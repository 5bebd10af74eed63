"""Bad input is refused, clearly, before the model is called."""

import json

import pytest

from tests.harness import Call, error_code, new_id, render

pytestmark = pytest.mark.xdist_group("requests")
JSON = {"Content-Type": "application/json"}
AGENTCORE = "X-Amzn-Bedrock-AgentCore-Runtime-Session-Id"
LIMIT = 50_000


@pytest.fixture(scope="module")
def server(serve_module):
    return serve_module(render(), AGENT_MAX_BODY_BYTES=LIMIT)


@pytest.fixture
def refused(server, model):
    def send(content, headers=JSON):
        calls = len(model.questions)
        response = server.http.post("/invocations", content=content, headers=headers)
        assert len(model.questions) == calls
        assert response.json()["error"]["request_id"] == response.headers["x-request-id"]
        return (*error_code(response), response.json()["error"]["message"])

    return send


@pytest.mark.parametrize(
    ("body", "named"),
    [
        (b"", "JSON"),
        (b'{"prompt": "hi"', "JSON"),
        (b'{"prompt": "\xff"}', "UTF-8"),
        (rb'{"prompt": "\ud800"}', "JSON"),
        (rb'{"prompt": "hi", "context": {"\udc00": 1}}', "JSON"),
        (b'{"prompt": "hi", "context": {"n": NaN}}', "JSON"),
        (b'{"prompt": "hi", "context": {"a": %b}}' % (b"[" * 20_000 + b"]" * 20_000), "recursion"),
        (b'["hi"]', "object"),
        (b"{}", "prompt"),
        (b'{"prompt": " \\n\\t"}', "prompt"),
        (b'{"prompt": 5}', "prompt"),
        (b'{"approvals": []}', "prompt"),
        (b'{"prompt": "hi", "context": []}', "context"),
        (b'{"prompt": "hi", "stream": "yes"}', "stream"),
        (b'{"prompt": "hi", "expect_turn": true}', "expect_turn"),
        (b'{"prompt": "hi", "expect_turn": 0}', "expect_turn"),
        (b'{"prompt": "hi", "session_id": ""}', "session_id"),
        (b'{"prompt": "hi", "session_id": "%b"}' % (b"x" * 257), "session_id"),
        (rb'{"prompt": "hi", "session_id": "a\r\nX-Evil: 1"}', "printable"),
        (b'{"approvals": [{"id": "a", "approved": "false"}]}', "approved"),
        (
            b'{"approvals": [{"id": "a", "approved": true}, {"id": "a", "approved": false}]}',
            "twice",
        ),
        (b'{"prompt": "hi", "approvals": [{"id": "a", "approved": true}]}', "approvals"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_body(refused, body, named):
    status, code, message = refused(body)
    assert (status, code) == (400, "invalid_request")
    assert named in message


@pytest.mark.parametrize("chunked", [False, True])
def test_oversized_body(refused, chunked):
    body = json.dumps({"prompt": "x" * LIMIT}).encode()
    assert refused(iter([body[:99], body[99:]]) if chunked else body)[:2] == (413, "too_large")


@pytest.mark.parametrize(
    "headers", [{"Content-Type": "text/plain"}, JSON | {"Content-Encoding": "gzip"}]
)
def test_unsupported_media_type(refused, headers):
    assert refused(b'{"prompt": "hi"}', headers)[:2] == (415, "unsupported_media_type")


@pytest.mark.parametrize(
    ("body", "headers"),
    [
        ({"session_id": "a"}, {"X-Session-Id": "A"}),
        ({}, {"X-Session-Id": "a", AGENTCORE: "b"}),
        ({}, {"Idempotency-Key": "k"}),
        ({"session_id": "a"}, {"Idempotency-Key": "k" * 257}),
    ],
)
def test_unusable_headers(refused, body, headers):
    assert refused(json.dumps(body | {"prompt": "hi"}), JSON | headers)[:2] == (
        400,
        "invalid_request",
    )


def test_a_body_with_no_type_as_boto3_sends_it(server):
    assert server.http.post("/invocations", content=b'{"prompt": "hi"}').json()["turn"] == 1


def test_a_body_as_windows_saves_it(server):
    body = '\ufeff{\r\n "prompt": "é", "context": null, "unknown": 1\r\n}\r\n'.encode()
    headers = {"Content-Type": "Application/JSON; charset=UTF-8"}
    assert (
        server.http.post("/invocations", content=body, headers=headers).json()["result"] == "re: é"
    )


def test_every_way_to_name_a_session_reaches_the_same_one(server):
    session = f"é/漢 {new_id()}"
    server.ask("hi", session)
    for turn, header in enumerate(["X-Session-Id", AGENTCORE], 2):
        response = server.post("hi", headers={header: session.encode()})
        assert (response.json()["turn"], response.headers["x-session-id"]) == (turn, session)


@pytest.mark.parametrize(
    ("accept", "stream", "streams"),
    [
        ("text/event-stream", None, True),
        ("application/json, text/event-stream", None, True),
        ("application/json;q=0.5, text/event-stream; q=0.9", None, True),
        ("application/json, text/event-stream;q=0.5", None, False),
        ("text/event-stream;q=0", None, False),
        ("*/*", None, False),
        ("text/event-stream", False, False),
        ("application/json", True, True),
    ],
)
def test_choice_of_a_stream(server, accept, stream, streams):
    response = server.post("hi", headers={"Accept": accept}, stream=stream)
    assert response.headers["content-type"].startswith("text/event-stream") is streams
    assert "\r" not in response.text


def test_an_id_that_a_header_would_change_is_only_in_the_body(server):
    response = server.post("hi", " a ")
    assert (response.json()["session_id"], response.headers.get("x-session-id")) == (" a ", None)


def test_a_lone_surrogate_from_the_model_does_not_break_the_session(server, model):
    session = new_id()
    assert server.ask(model.script("half \ud83d"), session)["result"] == "half ?"
    assert server.ask(model.script(), session)["turn"] == 2


@pytest.mark.parametrize(
    "odd", [float("nan"), json.loads("[" * 220 + "]" * 220)], ids=["nan", "deep"]
)
def test_odd_arguments_from_the_model_leave_the_transcript_readable(server, model, odd):
    session = new_id()
    server.ask(model.script(Call("whoami", {"odd": odd, "plain": 1})), session)
    assert server.session(session).json()["messages"][1]["tool_calls"][0]["arguments"]["plain"] == 1


def test_the_last_32_idempotency_keys_are_kept(server):
    session = new_id()

    def turn_for(key):
        return server.ask("hi", session, {"Idempotency-Key": str(key)})["turn"]

    assert [turn_for(key) for key in range(1, 34)] == list(range(1, 34))
    assert (turn_for(2), turn_for(1)) == (2, 34)


@pytest.mark.parametrize(
    ("method", "path", "expected"),
    [
        ("GET", "/nowhere", (404, "not_found")),
        ("GET", "/invocations", (405, "method_not_allowed")),
        ("GET", "/sessions?limit=0", (400, "invalid_request")),
        ("GET", "/sessions?cursor=é", (400, "invalid_request")),
        ("GET", "/sessions/%00", (400, "invalid_request")),
        ("DELETE", "/sessions/none", (404, "not_found")),
        ("POST", "/sessions/none/cancel", (404, "not_found")),
    ],
)
def test_every_error_has_one_shape(server, method, path, expected):
    assert error_code(server.http.request(method, path)) == expected
