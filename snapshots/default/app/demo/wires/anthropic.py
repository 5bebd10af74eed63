"""Anthropic's Messages format."""

import json
import secrets
from collections.abc import Iterator
from typing import Any

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from ..conversation import (
    INPUT_TOKENS,
    OUTPUT_TOKENS,
    THOUGHT,
    Call,
    Form,
    Message,
    Question,
    RefusalError,
    Script,
    Tool,
    pieces,
    sse,
)

Json = dict[str, Any]
ERRORS = {401: "authentication_error", 404: "not_found_error", 429: "rate_limit_error"}


def environment(url: str) -> dict[str, str]:
    # The SDK reads the first name, LangChain the second and LiteLLM the third.
    urls = dict.fromkeys(["ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL", "ANTHROPIC_API_BASE"], url)
    return urls | {"ANTHROPIC_API_KEY": "scripted"}


def routes(script: Script) -> list[Route]:
    async def messages(request: Request) -> Response:
        body = await request.json()
        try:
            message = await create_message(script, body)
        except RefusalError as refusal:
            kind = ERRORS.get(refusal.status, "invalid_request_error")
            error = {"type": "error", "error": {"type": kind, "message": refusal.message}}
            return JSONResponse(error, refusal.status, {"x-should-retry": "false"})
        if not body.get("stream"):
            return JSONResponse(message)
        frames = (sse(event, event["type"]) for event in message_events(message))
        return Response("".join(frames), media_type="text/event-stream")

    paths = ("v1/messages", ":rawPredict", ":streamRawPredict")  # the last two are Vertex AI's
    return [Route(f"/{{prefix:path}}{path}", messages, methods=["POST"]) for path in paths]


def schema_of(body: Json) -> Json | None:
    text_format = (body.get("output_config") or {}).get("format") or body.get("output_format")
    return text_format and text_format.get("schema")


def _form(body: Json) -> Form:
    tools = [tool for tool in body.get("tools") or () if "name" in tool]
    choice = body.get("tool_choice") or {}
    return Form(
        {tool["name"]: Tool(tool.get("description"), tool.get("input_schema")) for tool in tools},
        {"any": [], "tool": [choice.get("name", "")]}.get(choice.get("type", "")),
        schema_of(body),
    )


async def create_message(script: Script, body: Json) -> Json:
    system = [Message("system", _text(body["system"]))] if body.get("system") else []
    messages = [message for item in body["messages"] for message in _read(item)]
    tools = [tool["name"] for tool in body.get("tools") or () if "name" in tool]
    answer = await script(Question(system + messages, tools, body, "anthropic", _form(body)))
    return {
        "id": f"msg_{secrets.token_hex(8)}",
        "type": "message",
        "role": "assistant",
        "model": body.get("model", "scripted"),
        "content": list(_write(answer)),
        "stop_reason": "tool_use" if answer.calls else "end_turn",
        "stop_sequence": None,
        "usage": {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS},
    }


def message_events(message: Json) -> Iterator[Json]:
    usage = message["usage"] | {"output_tokens": 1}  # running totals, so adding them up is wrong
    start: Json = message | {"content": [], "stop_reason": None, "usage": usage}
    yield {"type": "message_start", "message": start}
    for index, block in enumerate(message["content"]):
        empty, deltas = _split(block)
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    end = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": end, "usage": message["usage"]}
    yield {"type": "message_stop"}


def _split(block: Json) -> tuple[Json, list[Json]]:
    """A block's fields as they start out, and the deltas that fill them."""
    if block["type"] == "text":
        return {"text": ""}, [{"type": "text_delta", "text": p} for p in pieces(block["text"])]
    if block["type"] == "thinking":
        deltas = [{"type": "thinking_delta", "thinking": p} for p in pieces(block["thinking"])]
        deltas.append({"type": "signature_delta", "signature": block["signature"]})
        return {"thinking": "", "signature": ""}, deltas
    arguments = pieces(json.dumps(block["input"])) if block["input"] else [""]
    return {"input": {}}, [{"type": "input_json_delta", "partial_json": p} for p in arguments]


def _text(content: str | list[Json]) -> str:
    return content if isinstance(content, str) else "".join(b.get("text", "") for b in content)


def _read(item: Json) -> Iterator[Message]:
    content = item["content"]
    blocks: list[Json] = (
        [{"type": "text", "text": content}] if isinstance(content, str) else content
    )
    if item["role"] == "assistant":
        calls = [Call(b["name"], b["input"], b["id"]) for b in blocks if b["type"] == "tool_use"]
        # A signature is valid only with the thinking that it signed, ahead of the answer.
        first = blocks[0] if blocks else {}
        signature = first.get("signature") if first.get("thinking") == THOUGHT else None
        yield Message("assistant", _text(blocks), calls, signature=signature)
        return
    for block in blocks:
        if block["type"] == "tool_result":
            yield Message("tool", _text(block.get("content", "")), call_id=block["tool_use_id"])
        elif block["type"] == "text":
            yield Message(item["role"], block["text"])


def _write(answer: Message) -> Iterator[Json]:
    if answer.signature:
        yield {"type": "thinking", "thinking": THOUGHT, "signature": answer.signature}
    if answer.text:
        yield {"type": "text", "text": answer.text}
    for call in answer.calls:
        yield {"type": "tool_use", "id": call.id, "name": call.tool, "input": call.arguments}
