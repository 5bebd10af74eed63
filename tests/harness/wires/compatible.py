"""Servers that speak Chat Completions in a way of their own, by `Rules.server`.

Each reply's reasoning is made from what the reply says, so that one in the wrong place shows.
"""

import json
import re
from itertools import pairwise

from starlette.responses import JSONResponse

from app.demo.conversation import pieces, sse
from app.demo.wires.openai_chat import text_of
from tests.harness.wires import event_stream, written

MISTRALS_FIELDS = {
    *("model", "messages", "stream", "tools", "tool_choice", "parallel_tool_calls", "max_tokens"),
    *("temperature", "top_p", "n", "stop", "response_format", "prompt_cache_key"),
}
MISTRALS_MESSAGES = {"role", "content", "tool_calls", "tool_call_id", "prefix"}


def thought_of(message):
    calls = message.get("tool_calls")
    about = calls[0]["function"]["name"] if calls else text_of(message.get("content"))
    return f"I thought about {about} for a while."


def signature_of(message):
    return {"google": {"thought_signature": thought_of(message).encode().hex()}}


def details_of(message):
    thought = thought_of(message)
    text = {"type": "reasoning.text", "format": "anthropic-claude-v1", "index": 0, "text": thought}
    secret = {"type": "reasoning.encrypted", "index": 1, "data": thought.encode().hex()}
    return [text | {"signature": thought[::-1]}, secret]


def thinking_of(message):
    return {"type": "thinking", "thinking": [{"type": "text", "text": thought_of(message)}]}


def problems(body, server):
    own = [message for message in body["messages"] if message["role"] == "assistant"]
    calling = [message for message in own if message.get("tool_calls")]
    if server == "deepseek" and not all(message.get("reasoning_content") for message in own):
        yield "The `reasoning_content` in the thinking mode must be passed back to the API."
    for message in calling if server == "gemini" else ():
        if message["tool_calls"][0].get("extra_content") != signature_of(message):
            yield "Function call is missing a thought_signature in functionCall parts."
    for message in own if server == "openrouter" else ():
        given = message.get("reasoning_details")
        if (given or message in calling) and given != details_of(message):
            yield "messages.1.content.0: Invalid `signature` in `thinking` block"
    if server == "mistral":
        yield from _mistrals_problems(body)


def _mistrals_problems(body):
    messages = body["messages"]
    places = [[name] for name in sorted(body.keys() - MISTRALS_FIELDS)]
    for index, message in enumerate(messages):
        extra = (
            message.keys() - MISTRALS_MESSAGES - ({"name"} if "tool_call_id" in message else set())
        )
        places += [["messages", index, message["role"], name] for name in sorted(extra)]
    if places:
        yield json.dumps([{"type": "extra_forbidden", "loc": ["body", *each]} for each in places])
    for call in (call for message in messages for call in message.get("tool_calls") or ()):
        if not re.fullmatch("[a-zA-Z0-9]{9}", call["id"]):
            yield f"Tool call id was {call['id']} but must be a-z, A-Z, 0-9, with a length of 9."
    if ("tool", "user") in pairwise(message["role"] for message in messages):
        yield "Unexpected role 'user' after role 'tool'"


def reply(reply, body, streamed):
    calls = [
        {"id": c.id, "type": "function", "function": {"name": c.tool, "arguments": written(c)}}
        for c in reply.calls
    ]
    message = {"role": "assistant", "content": reply.text, "tool_calls": calls or None}
    deltas = [{"content": piece} for piece in pieces(reply.text)]
    finish, whole, thought = "tool_calls" if calls else "stop", dict(message), thought_of(message)
    match reply.server:
        case "deepseek":
            deltas[:0] = [{"reasoning_content": piece} for piece in pieces(thought)]
            whole["reasoning_content"] = thought
        case "gemini":  # it says `stop` after calls too
            finish, signature = "stop", {"extra_content": signature_of(message)}
            (calls[0] if calls else whole).update(signature)
            deltas += [] if calls else [signature]
        case "openrouter":
            text, secret = whole["reasoning_details"] = details_of(message)
            unsigned = [text | {"text": piece, "signature": ""} for piece in pieces(thought)]
            details = [*unsigned, text | {"text": ""}, secret]
            deltas[:0] = [{"reasoning": d.get("text"), "reasoning_details": [d]} for d in details]
        case "mistral":  # the text begins in the thought's last chunk
            first = [{"type": "text", "text": reply.text[:1]}] if reply.text else []
            deltas = [{"content": [thinking_of(message), *first]}, {"content": reply.text[1:]}]
            whole["content"] = [thinking_of(message), {"type": "text", "text": reply.text}]
        case "snowflake":
            finish = None
    common = {"id": "chatcmpl-1", "created": 0, "model": body.get("model")}
    usage = {"usage": {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}}
    if not streamed:
        choices = [{"index": 0, "finish_reason": finish or "", "message": whole}]
        return JSONResponse(common | usage | {"object": "chat.completion", "choices": choices})
    deltas += [{"tool_calls": [call | {"index": index}]} for index, call in enumerate(calls)]
    choices = [{"index": 0, "delta": {"role": "assistant"} | delta} for delta in deltas]
    choices += [{"index": 0, "delta": {}, "finish_reason": finish}] if finish else []
    chunks = [*({"choices": [choice]} for choice in choices), usage | {"choices": []}]
    common["object"] = "chat.completion.chunk"
    return event_stream([*(sse(common | chunk) for chunk in chunks), "data: [DONE]\n\n"])
