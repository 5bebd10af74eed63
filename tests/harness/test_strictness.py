"""The recording model refuses what real services refuse, and takes the same request once mended."""

from contextlib import ExitStack
from copy import deepcopy

import httpx2
import pytest

from tests.harness import Call, Model, Reply, Rules
from tests.harness.scripted import scripted_model

RESULT = {"type": "tool_result", "tool_use_id": "c1", "content": "ok"}
USE = {"type": "tool_use", "id": "c1", "name": "f", "input": {}}
CLAUDE = [
    {"role": "user", "content": "hi"},
    {"role": "assistant", "content": [USE]},
    {"role": "user", "content": [RESULT]},
]
CONVERSE = [
    {"role": "user", "content": [{"text": "hi"}]},
    {"role": "assistant", "content": [{"toolUse": {"toolUseId": "c1", "name": "f", "input": {}}}]},
    {"role": "user", "content": [{"toolResult": {"toolUseId": "c1", "content": [{"text": "ok"}]}}]},
]
FUNCTION = {"name": "f", "arguments": "{}"}
CHAT = [
    {"role": "user", "content": "hi"},
    {"role": "assistant", "tool_calls": [{"id": "c1", "function": FUNCTION}]},
    {"role": "tool", "tool_call_id": "c1", "content": "ok"},
]
ITEMS = [
    {"role": "user", "content": "hi"},
    {"type": "function_call", "call_id": "c1", **FUNCTION},
    {"type": "function_call_output", "call_id": "c1", "output": "ok"},
]
CONTENTS = [
    {"role": "user", "parts": [{"text": "hi"}]},
    {"role": "model", "parts": [{"functionCall": {"name": "f", "args": {}}}]},
    {"role": "user", "parts": [{"functionResponse": {"name": "f", "response": {}}}]},
]
TOOLS = {"tools": [{"toolSpec": {"name": "f"}}]}
# The provider, the path, and a body that is taken.
WIRES = {
    "anthropic": ("anthropic", "/v1/messages", {"messages": CLAUDE}),
    "invoke": ("bedrock", "/model/m/invoke", {"messages": CLAUDE, "anthropic_version": "1"}),
    "converse": ("bedrock", "/model/m/converse", {"messages": CONVERSE, "toolConfig": TOOLS}),
    "chat": ("openai", "/v1/chat/completions", {"messages": CHAT}),
    "responses": ("openai", "/v1/responses", {"input": ITEMS}),
    "gemini": ("gemini", "/v1beta/models/m:generateContent", {"contents": CONTENTS}),
}
THINKING = {"type": "thinking", "thinking": "Hm.", "signature": "c2ln"}
MARKED = {"type": "text", "text": "a", "cache_control": {"type": "ephemeral"}}
SEARCHING = {"role": "assistant", "content": [USE | {"type": "server_tool_use"}]}
REASONING = {"type": "reasoning", "id": "rs_1", "encrypted_content": "c2ln"}
# The wire, where in its body a value is replaced, by what, and words from the refusal.
FLAWS = [
    ("anthropic", "messages 1 content", [{"type": "text", "text": "\n"}, USE], "non-whitespace"),
    ("anthropic", "messages 1 content", [], "non-empty"),
    ("anthropic", "messages 1 content", [USE, THINKING], "final block"),
    ("anthropic", "messages 1 content", [THINKING | {"signature": ""}, USE], "Field required"),
    ("anthropic", "messages 1 content", [THINKING, USE], "Invalid `signature`"),
    ("anthropic", "messages 1 content", [USE, USE], "unique"),
    ("anthropic", "messages 1 content 0 input", "{", "dictionary"),
    ("anthropic", "messages 1 content 0 id", "functions.f:0", "pattern"),
    ("anthropic", "messages 2 content", [MARKED, RESULT], "followed by their results"),
    ("anthropic", "system", [MARKED] * 5, "maximum of 4"),
    ("anthropic", "messages 2 content 0", RESULT | {"content": "", "is_error": True}, "is_error"),
    ("anthropic", "messages", [CLAUDE[0], SEARCHING, CLAUDE[0]], "corresponding result"),
    ("converse", "messages 2 content 0 toolResult content", [], "cannot be empty"),
    ("converse", "messages 2 content 0 toolResult content 0 text", "", "blank"),
    ("invoke", "messages", [CLAUDE[0], *CLAUDE], "alternate"),
    ("converse", "messages", [CONVERSE[0], *CONVERSE], "alternate"),
    ("converse", "messages", [*CONVERSE[1:]], "start with a user"),
    ("converse", "messages 1 content", [{"text": " "}], "blank"),
    ("converse", "messages 1 content 0 toolUse input", "", "json object"),
    ("converse", "messages 1 content 0 toolUse toolUseId", "c" * 65, "constraint"),
    ("converse", "messages", [*CONVERSE, *CONVERSE[1:]], "duplicate"),
    ("converse", "toolConfig", None, "must be defined"),
    ("chat", "messages 1 tool_calls", None, "got null"),
    ("chat", "messages 1 tool_calls 0 id", "c" * 41, "too long"),
    ("chat", "messages 1 tool_calls 0 function arguments", "", "JSON object"),
    ("responses", "input 1 arguments", '{"a": b}', "JSON object"),
    ("responses", "input", [*ITEMS, *ITEMS[1:]], "Duplicate"),
    ("responses", "input", [*ITEMS, REASONING], "following item"),
    ("responses", "input", [ITEMS[0], REASONING, *ITEMS[1:]], "could not be verified"),
    ("gemini", "contents 1 parts", [], "must not be empty"),
    ("gemini", "contents 1 parts 0 thoughtSignature", "c2ln", "Corrupted"),
]


@pytest.fixture(scope="module")
def service():
    """One model, and a function that posts to any of its wires."""
    model, urls = Model(), {}
    with httpx2.Client(trust_env=False) as client, ExitStack() as stack:
        for provider in {provider for provider, _, _ in WIRES.values()}:
            variables = stack.enter_context(scripted_model(model, provider))
            urls[provider] = next(v for v in variables.values() if v.startswith("http://"))

        def post(wire, body=None):
            provider, path, usual = WIRES[wire]
            return client.post(urls[provider].removesuffix("/v1") + path, json=body or usual)

        yield model, post


@pytest.mark.parametrize(("wire", "where", "value", "words"), FLAWS)
def test_a_flaw_is_refused(service, wire, where, value, words):
    model, post = service
    model.script(prompt="hi", rules=Rules(exact=True))
    assert post(wire).status_code == 200
    place = body = deepcopy(WIRES[wire][2])
    *path, last = (int(key) if key.isdigit() else key for key in where.split())
    for key in path:
        place = place[key]
    place[last] = value
    response = post(wire, {name: item for name, item in body.items() if item is not None})
    assert (response.status_code, words in response.text) == (400, True), response.text


def test_thinking_is_bound_to_its_prefix(service):
    model, post = service
    model.script(Reply("Yes.", thinks=True), prompt="hi", rules=Rules(binds_thinking=True))
    answer = {"role": "assistant", "content": post("anthropic").json()["content"]}
    body = {"messages": [*CLAUDE, answer, CLAUDE[0]]}
    assert post("anthropic", body).status_code == 200
    assert "different conversation" in post("anthropic", body | {"system": "New."}).text


@pytest.mark.parametrize("wire", WIRES)
def test_a_cut_reply_without_streaming(service, wire):
    model, post = service
    model.script(Reply("So", [Call("f", '{"a')], "length", thinks=True), prompt="hi")
    reason = {"chat": "length", "responses": "max_output_tokens"}.get(wire, "max_tokens")
    assert f'"{reason}"' in post(wire).text.lower()
