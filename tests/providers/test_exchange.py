"""Replies of compatible servers, and timing, that the stand-in model does not have."""

import json

import pytest

from app.server.core.errors import ApiError
from app.server.providers import exchange, remedies
from app.server.providers.wires.gemini import GenerateContent
from app.server.providers.wires.openai_chat import ChatCompletions
from app.server.providers.wires.openai_responses import Responses
from app.server.window.history import repaired
from app.server.window.messages import Media
from tests.providers.tickets import model_calls

ROLES = ("assistant", "user")


@pytest.fixture
async def call(monkeypatch):
    monkeypatch.setattr(remedies, "QUIRKS", {})
    ticket = model_calls().begin("agent", is_helper=False)
    said = ("user", "hello"), ("assistant", " "), ("user", "hi")
    body = {"stream": True, "messages": [{"role": role, "content": text} for role, text in said]}
    call = exchange.Exchange(ticket, ChatCompletions(), "/chat/completions", body, retries=True)
    call.open(200, {})
    return call


def chunk(finish=None, **delta):
    event = {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}
    return f"data: {json.dumps(event)}\r\n\r\n".encode()


def piece(name, arguments, **fields):
    return {"id": "x", "function": {"name": name, "arguments": arguments}, **fields}


def events(data):
    return [json.loads(line[6:]) for line in data.splitlines() if line.startswith(b"data: ")]


def test_text_goes_on_as_it_comes_however_it_is_split(call):
    data = chunk(role="assistant") + chunk(content="Grüße")
    assert b"".join(call.feed(bytes([byte])) for byte in data) == data


@pytest.mark.parametrize(("joins", "texts"), [(True, ["ab"]), (False, ["a", "b"])])
def test_text_that_comes_together_is_joined_unless_that_is_off(call, joins, texts):
    call._calls.settings.join_text = joins
    sent = events(call.feed(chunk(content="a") + chunk(content="b")))
    assert [event["choices"][0]["delta"]["content"] for event in sent] == texts


def test_a_client_hears_a_heartbeat_while_a_long_call_is_held(call, monkeypatch):
    call.feed(chunk(content="Writing."))
    assert call.feed(chunk(tool_calls=[piece("write", "{", index=0)])) == b""
    monkeypatch.setattr(exchange, "HEARTBEAT_SECONDS", -1)
    [heard] = events(call.feed(chunk(tool_calls=[{"index": 0, "function": {"arguments": "}"}}])))
    assert heard["choices"] == []


@pytest.mark.parametrize("numbering", [{}, {"index": 0}])
def test_whole_calls_that_are_not_numbered_apart_stay_apart(call, numbering):
    for name in "ab":
        call.feed(chunk(tool_calls=[piece(name, "{}", **numbering)]))
    call.feed(chunk("stop"))
    deltas = [event["choices"][0]["delta"] for event in events(call.end())]
    sent = [
        (c["index"], c["id"], c["function"]["name"]) for d in deltas[:2] for c in d["tool_calls"]
    ]
    assert sent == [(0, "x", "a"), (1, "x_2", "b")]


def refuse(call, words, times=1):
    for _ in range(times):
        call.attempt()
        call.open(422, {})
        call.feed(json.dumps({"detail": [{"loc": ["body", words]}]}).encode())
        assert call.end() == 0


def asks_for_cache_after_a_reply(call):
    call.attempt()
    call.open(200, {})
    call.feed(chunk("stop", content="Hello."))
    call.end()
    return b"prompt_cache_key" in another(call).attempt()


def another(call):
    body = {"stream": True, "messages": [{"role": "user", "content": "hi"}]}
    return exchange.Exchange(call.call, ChatCompletions(), "/chat/completions", body, True)


@pytest.mark.parametrize(("field", "times"), [("prompt_cache_key", 1), ("?", 2)])
def test_an_endpoint_that_refuses_the_cache_key_is_asked_without_it(call, field, times):
    refuse(call, field, times)
    assert b"prompt_cache_key" not in call.attempt()
    assert not asks_for_cache_after_a_reply(call)


def test_a_refusal_by_chance_leaves_caching_on(call):
    refuse(call, "?")
    assert asks_for_cache_after_a_reply(call)


@pytest.mark.parametrize(("words", "times"), [("the invalid cache point", 1), ("?", 2)])
@pytest.mark.parametrize("is_first", [True, False])
def test_so_does_a_cache_point_that_is_refused_after_a_pdf(call, is_first, words, times):
    assert is_first or asks_for_cache_after_a_reply(call)
    calls = call.call.calls
    calls.media["a"] = Media(name="a.pdf", media_type="application/pdf", data="")
    calls.window.add_media({"a": 1})
    refuse(call := another(call), words, times)
    assert b"prompt_cache_key" not in call.attempt()
    assert asks_for_cache_after_a_reply(call)


def test_a_reply_that_ends_in_an_error_is_asked_for_again_as_it_was(call):
    first = call.attempt()
    for is_last in False, False, True:
        assert call.attempt() == first
        call.open(200, {})
        call.feed(chunk("error"))
        assert isinstance(call.end(), bytes) == is_last


def test_a_model_whose_roles_must_alternate_goes_on_after_a_blank_reply(call):
    assert [message["content"] for message in json.loads(call.attempt())["messages"]] == [
        "hello",
        "hi",
    ]
    call.open(400, {})
    call.feed(b'{"message": "Conversation roles must alternate user/assistant/user/assistant/..."}')
    assert call.end() == 0
    assert json.loads(call.attempt())["messages"] == [{"role": "user", "content": "hello\n\nhi"}]


def test_one_long_turn_of_questions_loses_its_oldest_exchanges(call):
    said = [("user", "hi"), *((role, f"{role} {n}") for n in range(4) for role in ROLES)]
    body = {"stream": True, "messages": [{"role": role, "content": text} for role, text in said]}
    call = exchange.Exchange(call.call, ChatCompletions(), "/chat/completions", body, True)
    call.open(400, {})
    call.feed(b"The request exceeds the available context size")
    assert call.end() == 0
    sent = [message["content"] for message in json.loads(call.attempt())["messages"]]
    assert sent == ["hi", "user 1", "assistant 2", "user 2", "assistant 3", "user 3"]


def test_geminis_results_stay_with_their_tools_when_calls_have_no_ids():
    calls = [{"functionCall": {"name": name, "args": {}}} for name in "ab"]
    results = [{"functionResponse": {"name": name, "response": {"of": name}}} for name in "ba"]
    body = {"contents": [{"role": "model", "parts": calls}, {"role": "user", "parts": results}]}
    wire = GenerateContent()
    sent = wire.write(body, repaired([], wire.read(body), wire))
    assert sent["contents"][1]["parts"] == results[::-1]


def test_a_lone_surrogate_is_read_in_a_reply_and_replaced_in_a_request(call):
    data = chunk(content="half \ud83d")
    assert call.feed(data) == data
    body = {"messages": [{"role": "user", "content": "half \ud83d"}]}
    again = exchange.Exchange(call.call, ChatCompletions(), "/chat/completions", body, True)
    assert json.loads(again.attempt())["messages"][0]["content"] == "half ?"


@pytest.mark.parametrize(("status", "is_repeated"), [(429, True), (500, False), (200, False)])
def test_consent_to_the_providers_own_tool_is_sent_once(call, status, is_repeated):
    consent = {"type": "mcp_approval_response", "approval_request_id": "a", "approve": True}
    body = {"stream": True, "input": [{"role": "user", "content": "hi"}, consent]}
    first, again = (
        exchange.Exchange(call.call, Responses(), "/responses", body, True) for _ in "ab"
    )
    assert consent in json.loads(first.attempt())["input"]
    first.open(status, {})
    if is_repeated:
        assert consent in json.loads(again.attempt())["input"]
    else:
        with pytest.raises(ApiError, match="may have run"):
            again.attempt()


@pytest.mark.parametrize(
    ("tools", "event", "is_retried"),
    [
        (
            {"tools": [{"type": "mcp", "require_approval": "never"}]},
            {"type": "response.created"},
            False,
        ),
        (
            {"tools": [{"type": "mcp", "require_approval": "never"}]},
            {"type": "error", "code": "overloaded"},
            False,
        ),
        ({"tools": [{"type": "code_interpreter"}]}, {"type": "response.created"}, False),
        ({"mcp_servers": [{"name": "desk"}]}, {"type": "response.created"}, False),
        ({"tools": [{"type": "mcp"}]}, {"type": "response.created"}, True),
        ({"tools": [{"type": "web_search"}]}, {"type": "response.created"}, True),
        (
            {"tools": [{"type": "code_interpreter"}]},
            {"type": "error", "code": "prompt_cache"},
            True,
        ),
    ],
)
async def test_a_stream_is_not_repeated_if_the_provider_may_have_acted(tools, event, is_retried):
    ticket = model_calls().begin("agent", is_helper=False)
    body = {"stream": True, "input": [{"role": "user", "content": "Pay"}]} | tools
    call = exchange.Exchange(ticket, Responses(), "/responses", body, retries=True)
    call.attempt()
    call.open(200, {})
    call.feed(f"data: {json.dumps(event)}\n\n".encode())
    assert isinstance(call.end(), bytes) != is_retried
    assert is_retried or (call.status, "not repeated" in ticket.calls.failure.message) == (
        400,
        True,
    )
