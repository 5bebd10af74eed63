"""Bedrock's Converse, and its InvokeModel for Claude."""

import json
import re
from itertools import pairwise

from starlette.responses import JSONResponse, Response

from app.demo.conversation import THOUGHT, pieces
from app.demo.wires.bedrock import chunks, converse_events, frame
from tests.harness.faults import Reply, Tokens
from tests.harness.wires import anthropic, as_object, is_object, repeated, whole, written

VENDOR, FOREIGN = anthropic.VENDOR, f"The model returned the following errors: {anthropic.FOREIGN}"
STOPS = {
    "length": "max_tokens",
    "content_filter": "content_filtered",
    "refusal": "refusal",
    "guardrail": "guardrail_intervened",
}
GUARDRAIL_TEXT = "Sorry, the model cannot answer this question."


def _all(body, kind):
    return [block[kind] for m in body["messages"] for block in m["content"] if kind in block]


def _order_problems(body, rules):
    roles = [message["role"] for message in body["messages"]]
    if roles[:1] != ["user"]:
        yield "A conversation must start with a user message."
    if rules.exact and any(first == second for first, second in pairwise(roles)):
        yield "A conversation must alternate between user and assistant roles."


def problems(body, rules):
    yield from _order_problems(body, rules)
    for index, message in enumerate(body["messages"]):
        blocks = [block for block in message["content"] if "cachePoint" not in block]
        if not blocks:
            yield f"The content field in the Message object at messages.{index} is empty."
        elif "reasoningContent" in blocks[-1]:
            yield f"messages.{index}: The final block in an assistant message cannot be `thinking`."
        yield from _llamas_problems(blocks) if rules.server == "llama" else ()
        for number, block in enumerate(blocks):
            yield from _block_problems(f"messages.{index}.content.{number}", block)
    uses = _all(body, "toolUse")
    if twice := repeated(use["toolUseId"] for use in uses):
        yield f"The toolUse blocks at messages contain duplicate Ids: {', '.join(twice)}"
    if rules.exact and uses and "toolConfig" not in body:
        yield "The toolConfig field must be defined when using toolUse and toolResult content blocks."
    if "toolConfig" in body and not body["toolConfig"].get("tools"):
        yield "Value at 'toolConfig.tools' failed to satisfy constraint: length must be at least 1"
    if (marks := json.dumps(body).count('"cachePoint": {')) > 4:
        yield f"A maximum of 4 blocks with cache_control may be provided. Found {marks}."
    if rules.exact and body["messages"][-1]["role"] == "assistant":
        yield "This model does not support assistant message prefill."


def _llamas_problems(blocks):
    for name, kind in (("toolResult", "result"), ("toolUse", "use")):
        if len({name in block for block in blocks}) > 1:
            yield f"Conversation blocks and tool {kind} blocks cannot be provided in the same turn."
    if any("status" in block.get("toolResult", ()) for block in blocks):
        yield "This model doesn't support the status field. Remove status and try again."


def _block_problems(where, block):
    if "text" in block and not block["text"].strip():
        yield f"The text field in the ContentBlock object at {where} is blank."
    thought = block.get("reasoningContent", {}).get("reasoningText")
    if thought is not None and not thought.get("signature"):
        yield f"{where}.thinking.signature: Field required"
    if result := block.get("toolResult"):
        if not result["content"]:
            yield f"The content field at {where}.toolResult cannot be empty."
        for part in result["content"]:
            yield from _block_problems(f"{where}.toolResult", part)
    elif use := block.get("toolUse"):
        if not isinstance(use["input"], dict):
            yield f"The format of the value at {where}.toolUse.input is invalid. Provide a json object."
        # Converse itself also takes dots and colons, but Claude behind it does not.
        if not re.fullmatch("[a-zA-Z0-9_-]{1,64}", use["toolUseId"]):
            yield f"Value at '{where}.toolUse.toolUseId' failed to satisfy constraint."


def signatures(body):
    thoughts = _all(body, "reasoningContent")
    return [t.get("redactedContent") or t["reasoningText"]["signature"] for t in thoughts]


def _stream(events, *errors):
    frames = [frame(*event) for event in events]
    frames += [frame(kind, {"message": message}, "exception") for kind, message in errors]
    return Response(b"".join(frames), media_type="application/vnd.amazon.eventstream")


def reply(reply, body, streamed):
    content = [
        {"toolUse": {"toolUseId": call.id, "name": call.tool, "input": as_object(call)}}
        for call in reply.calls
    ]
    if reply.text:
        content.insert(0, {"text": reply.text})
    if reply.thinks:
        thought = {"text": THOUGHT, "signature": reply.signature}
        content.insert(0, {"reasoningContent": {"reasoningText": thought}})
    usage = {
        "inputTokens": reply.tokens.fresh,
        "cacheReadInputTokens": reply.tokens.cached,
        "cacheWriteInputTokens": reply.tokens.written,
        "outputTokens": reply.tokens.output,
        "totalTokens": reply.tokens.input + reply.tokens.output,
    }
    metadata = {"usage": usage, "metrics": {"latencyMs": 1}}
    answer = metadata | {
        "output": {"message": {"role": "assistant", "content": content}},
        "stopReason": STOPS.get(reply.finish, "tool_use" if reply.calls else "end_turn"),
    }
    if not streamed:
        if reply.finish == "stop" and not all(is_object(written(c) or "{}") for c in reply.calls):
            answer["stopReason"] = "malformed_tool_use"
        return whole(reply, answer)
    events, calls = [], iter(reply.calls)
    for name, event in converse_events(answer):
        if "toolUse" not in event.get("delta", {}):
            events.append((name, metadata if name == "metadata" else event))
        if name == "contentBlockStart":
            where = {"contentBlockIndex": event["contentBlockIndex"]}
            for piece in ["", *pieces(written(next(calls)))]:
                delta = {"delta": {"toolUse": {"input": piece}}}
                events.append(("contentBlockDelta", where | delta))
    while not reply.finish and _closes(*events[-1]):
        events.pop()
    return _stream(events)


def _closes(name, event):
    signs = "signature" in event.get("delta", {}).get("reasoningContent", {})
    return signs or name in ("metadata", "messageStop", "contentBlockStop")


def _error(status, kind, message, in_stream=False):
    if in_stream:
        return _stream([], (f"{kind[0].lower()}{kind[1:]}Exception", message))
    return JSONResponse({"message": message}, status, {"x-amzn-errortype": f"{kind}Exception"})


def invalid(message):
    return _error(400, "Validation", message)


def busy(status, in_stream):
    """AWS has no 529, and sends no Retry-After."""
    if status == 429:
        message = "Too many tokens, please wait before trying again."
        return _error(429, "Throttling", message, in_stream)
    message = "Bedrock is unable to process your request."
    return _error(503, "ServiceUnavailable", message, in_stream)


def blocked(body, streamed):
    """A guardrail answers in the model's place, with the text that its owner chose."""
    return reply(Reply(GUARDRAIL_TEXT, finish="guardrail", tokens=Tokens(0, 0)), body, streamed)


def overflow(size, limit, style):
    message = "The model returned the following errors: Input is too long for requested model."
    return _error(400, "Validation", message, style == "in_stream")


class Invoke:
    """Anthropic's bodies, in Bedrock's frames and errors."""

    VENDOR, FOREIGN = VENDOR, anthropic.FOREIGN
    signatures, invalid, busy, overflow = anthropic.signatures, invalid, busy, overflow

    @staticmethod
    def problems(body, rules):
        yield from _order_problems(body, rules)
        yield from anthropic.problems(body, rules)

    @staticmethod
    def reply(reply, body, streamed):
        if streamed:
            return _stream(chunks(anthropic.events(reply)))
        return whole(reply, anthropic.message(reply))

    @staticmethod
    def blocked(body, streamed):
        return Invoke.reply(anthropic.BLOCKED, body, streamed)
