"""Each provider's own strictness, and its shape for every fault. app/demo has the usual replies.

A wire has `problems(body, rules)` and `signatures(body)` to check a request, and answers with
`reply`, `invalid`, `busy`, `blocked` or `overflow`.
"""

import json

from starlette.responses import JSONResponse, Response

from app.demo.conversation import parsed

# The SDKs of OpenAI and Anthropic prefer the second, which keeps their waits short.
RETRY_AFTER = {"retry-after": "1", "retry-after-ms": "10"}


def written(call):
    """A call's arguments as the model wrote them."""
    return call.arguments if isinstance(call.arguments, str) else json.dumps(call.arguments)


def is_object(text):
    return isinstance(text, str) and isinstance(parsed(text), dict)


def as_object(call):
    """For formats that cannot carry anything else."""
    return json.loads(written(call)) if is_object(written(call)) else {}


def repeated(values):
    values = list(values)
    return sorted({value for value in values if values.count(value) > 1})


def event_stream(frames):
    return Response("".join(frames), media_type="text/event-stream")


def whole(reply, body):
    """An unstreamed reply. One with no finish reason breaks off half way."""
    if reply.finish:
        return JSONResponse(body)
    text = json.dumps(body)
    return Response(text[: len(text) // 2], media_type="application/json")
