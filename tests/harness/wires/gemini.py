"""Gemini's generateContent."""

import base64

from starlette.responses import JSONResponse

from app.demo.conversation import THOUGHT, pieces, sse
from tests.harness.wires import as_object, event_stream, is_object, whole, written

VENDOR, FOREIGN = "gemini", "Corrupted thought signature."
STOPS = {"stop": "STOP", "length": "MAX_TOKENS", "content_filter": "SAFETY", "refusal": "SAFETY"}
# Google documents these two for history that another model wrote.
PASSES = ["skip_thought_signature_validator", "context_engineering_is_the_way_to_go"]
PASSES += [base64.b64encode(word.encode()).decode() for word in PASSES]


def _call(part):
    return part.get("functionCall") or part.get("function_call")


def problems(body, rules):
    previous = None
    for index, item in enumerate(body["contents"]):
        parts = item.get("parts") or []
        if not parts or (rules.exact and all(part in ({}, {"text": ""}) for part in parts)):
            yield f"contents[{index}].parts: contents.parts must not be empty."
        for call in filter(None, map(_call, parts)):
            if not isinstance(call.get("args", {}), dict):
                yield f"Invalid value at 'contents[{index}].parts.function_call.args'"
            if previous is None or (rules.exact and previous == "model"):
                yield (
                    "Please ensure that function call turn comes immediately after a user turn "
                    "or after a function response turn."
                )
        previous = item.get("role", "user")


def signatures(body):
    parts = [part for item in body["contents"] for part in item["parts"]]
    found = [part.get("thoughtSignature") or part.get("thought_signature") for part in parts]
    return [signature for signature in found if signature and signature not in PASSES]


def reply(reply, body, streamed):
    # The service parses calls itself. It sends none that it could not, and says so if it ended.
    finish = STOPS.get(reply.finish)
    empty = "{}" if finish == "STOP" else ""
    good = [call for call in reply.calls if is_object(written(call) or empty)]
    if finish == "STOP" and good != reply.calls:
        good, finish = [], "MALFORMED_FUNCTION_CALL"
    calls = [{"functionCall": {"id": c.id, "name": c.tool, "args": as_object(c)}} for c in good]
    parts = [{"text": piece} for piece in pieces(reply.text)] + calls
    if reply.thinks:
        if parts and finish:
            (calls[0] if calls else parts[-1])["thoughtSignature"] = reply.signature
        parts.insert(0, {"text": THOUGHT, "thought": True})
    tokens = reply.tokens
    usage = {
        "promptTokenCount": tokens.input,
        "cachedContentTokenCount": tokens.cached,
        "candidatesTokenCount": tokens.output - tokens.reasoning,
        "thoughtsTokenCount": tokens.reasoning,
        "totalTokenCount": tokens.input + tokens.output,
    }

    def chunk(parts, finish=None):
        candidate = {"index": 0, "content": {"role": "model"} | ({"parts": parts} if parts else {})}
        candidate |= {"finishReason": finish} if finish else {}
        return {"candidates": [candidate], "usageMetadata": usage, "modelVersion": "scripted"}

    if not streamed:
        return whole(reply, chunk(parts, finish))
    return event_stream(map(sse, [*(chunk([p]) for p in parts[:-1]), chunk(parts[-1:], finish)]))


def _error(code, status, message):
    return {"error": {"code": code, "message": message, "status": status}}


def invalid(message):
    return JSONResponse(_error(400, "INVALID_ARGUMENT", message), 400)


def busy(status, in_stream):
    """Google has no 529, and sends no Retry-After."""
    error = _error(503, "UNAVAILABLE", "The model is overloaded. Please try again later.")
    if status == 429:
        error = _error(429, "RESOURCE_EXHAUSTED", "Quota exceeded for input_token_count.")
    return event_stream([sse(error)]) if in_stream else JSONResponse(error, error["error"]["code"])


def blocked(body, streamed):
    answer = {
        "promptFeedback": {"blockReason": "PROHIBITED_CONTENT"},
        "usageMetadata": {"promptTokenCount": 10, "totalTokenCount": 10},
        "modelVersion": "scripted",
    }
    return event_stream([sse(answer)]) if streamed else JSONResponse(answer)


def overflow(size, limit, style):
    return invalid(
        f"The input token count ({size}) exceeds the maximum number of tokens allowed ({limit})."
    )
