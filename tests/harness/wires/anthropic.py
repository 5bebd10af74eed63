"""Anthropic's Messages."""

import json
import re
import secrets
from itertools import groupby

from starlette.responses import JSONResponse

from app.demo.conversation import THOUGHT, pieces, sse
from app.demo.wires.anthropic import message_events
from tests.harness.faults import Reply, Tokens
from tests.harness.wires import RETRY_AFTER, as_object, event_stream, repeated, whole, written

VENDOR, FOREIGN = "claude", "messages.1.content.0: Invalid `signature` in `thinking` block"
STOPS = {"length": "max_tokens", "content_filter": "refusal", "refusal": "refusal"}
STOPS["pause"] = "pause_turn"
THINKING = ("thinking", "redacted_thinking")
BLOCKS = {"text", "image", "document", "tool_use", "tool_result", *THINKING}
BLOCKS |= {"server_tool_use", "web_search_tool_result"}
BLOCKED = Reply(finish="refusal", tokens=Tokens(output=0))


def _blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def problems(body, rules):
    messages = body["messages"]
    for block in _blocks(body.get("system") or []):
        yield from _block_problems("system", block)
    for index, message in enumerate(messages):
        if not message["content"]:
            yield f"messages.{index}: all messages must have non-empty content"
        for number, block in enumerate(_blocks(message["content"])):
            yield from _block_problems(f"messages.{index}.content.{number}", block)
    # The service joins neighbours that have the same role.
    for role, group in groupby(messages, lambda message: message["role"]):
        kinds = [block["type"] for message in group for block in _blocks(message["content"])]
        if role == "assistant" and kinds and kinds[-1] in THINKING:
            yield "messages: The final block in an assistant message cannot be `thinking`."
    if repeated(block["id"] for block in _all(body, "tool_use")):
        yield "messages: `tool_use` ids must be unique"
    if (marks := json.dumps(body).count('"cache_control": {')) > 4:
        yield f"A maximum of 4 blocks with cache_control may be provided. Found {marks}."
    found = {block["tool_use_id"] for block in _all(body, "web_search_tool_result")}
    for index, message in enumerate(messages):
        unpaired = [b["id"] for b in _all({"messages": [message]}, "server_tool_use")]
        later = {"messages": [m for m in messages[index + 1 :] if m["role"] == "user"]}
        if set(unpaired) - found and _all(later, "text"):
            yield "`web_search` tool use was found without a corresponding result block"
    is_paused = _all({"messages": messages[-1:]}, "server_tool_use")
    if rules.exact and messages[-1]["role"] == "assistant" and not is_paused:
        yield "This model does not support assistant message prefill."


def _all(body, kind):
    return [b for m in body["messages"] for b in _blocks(m["content"]) if b["type"] == kind]


def _block_problems(where, block):
    kind = block.get("type")
    if kind not in BLOCKS:
        yield f"{where}: Input tag '{kind}' found using 'type' does not match any expected tag"
    if kind == "text" and not block["text"].strip():
        yield f"{where}: text content blocks must contain non-whitespace text"
    if kind == "tool_result" and block.get("is_error") and not block.get("content"):
        yield f"{where}.tool_result: content cannot be empty if `is_error` is true"
    if kind == "thinking" and not block.get("signature"):
        yield f"{where}.thinking.signature: Field required"
    if kind in THINKING and block.get("cache_control"):
        yield f"{where}.thinking.cache_control: Extra inputs are not permitted"
    if kind == "tool_use" and not isinstance(block["input"], dict):
        yield f"{where}.tool_use.input: Input should be a valid dictionary"
    if kind == "tool_use" and not re.fullmatch("[a-zA-Z0-9_-]+", block["id"]):
        yield f"{where}.tool_use.id: String should match pattern '^[a-zA-Z0-9_-]+$'"


def signatures(body):
    redacted = [block["data"] for block in _all(body, "redacted_thinking")]
    return redacted + [block["signature"] for block in _all(body, "thinking")]


def message(reply):
    content = [
        {"type": "tool_use", "id": call.id, "name": call.tool, "input": as_object(call)}
        for call in reply.calls
    ]
    if reply.text:
        content.insert(0, {"type": "text", "text": reply.text})
    if reply.thinks:
        content.insert(0, {"type": "thinking", "thinking": THOUGHT, "signature": reply.signature})
    return {
        "id": f"msg_{secrets.token_hex(8)}",
        "type": "message",
        "role": "assistant",
        "model": "scripted",
        "content": content,
        "stop_reason": STOPS.get(reply.finish, "tool_use" if reply.calls else "end_turn"),
        "stop_sequence": None,
        "usage": {
            "input_tokens": reply.tokens.fresh,
            "cache_read_input_tokens": reply.tokens.cached,
            "cache_creation_input_tokens": reply.tokens.written,
            "output_tokens": reply.tokens.output,
            "output_tokens_details": {"thinking_tokens": reply.tokens.reasoning},
        },
    }


def events(reply):
    found, calls = [], iter(reply.calls)
    for event in message_events(message(reply)):
        if "partial_json" not in event.get("delta", {}):
            found.append(event)
        if event.get("content_block", {}).get("type") == "tool_use":
            where = {"type": "content_block_delta", "index": event["index"]}
            for piece in ["", *pieces(written(next(calls)))]:
                found.append(where | {"delta": {"type": "input_json_delta", "partial_json": piece}})
    if reply.finish == "pause":  # in the middle of a search of its own
        search = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {}}
        where = {"index": found[-3]["index"] + 1}
        start = where | {"type": "content_block_start", "content_block": search}
        found[-2:-2] = [start, where | {"type": "content_block_stop"}]
    found[0]["message"]["usage"].pop("output_tokens_details")
    while not reply.finish and _closes(found[-1]):
        found.pop()
    return found


def _closes(event):
    closing = ("message_stop", "message_delta", "content_block_stop")
    return event["type"] in closing or "signature" in event.get("delta", {})


def _stream(events):
    return event_stream(sse(event, event["type"]) for event in events)


def reply(reply, body, streamed):
    return _stream(events(reply)) if streamed else whole(reply, message(reply))


def _error(kind, message):
    return {"type": "error", "error": {"type": kind, "message": message}}


def invalid(message):
    return JSONResponse(_error("invalid_request_error", message), 400)


def busy(status, in_stream):
    error = _error("overloaded_error", "Overloaded")
    if status == 429:
        limit = "This request would exceed your rate limit of 30,000 input tokens per minute."
        error = _error("rate_limit_error", limit)
    if in_stream:
        return _stream([*events(Reply(finish=None, tokens=Tokens())), error])
    return JSONResponse(error, status, RETRY_AFTER)


def blocked(body, streamed):
    return reply(BLOCKED, body, streamed)


def overflow(size, limit, style):
    return invalid(f"prompt is too long: {size} tokens > {limit} maximum")
