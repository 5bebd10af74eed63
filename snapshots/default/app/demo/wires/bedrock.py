"""Amazon Bedrock: Converse, and InvokeModel in Anthropic's format."""

import base64
import json
import os
import struct
import zlib
from collections.abc import Iterable, Iterator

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
)
from .anthropic import Json, create_message, message_events, schema_of

ERRORS = {403: "AccessDenied", 404: "ResourceNotFound", 429: "Throttling"}
METADATA = {
    "usage": {
        "inputTokens": INPUT_TOKENS,
        "outputTokens": OUTPUT_TOKENS,
        "totalTokens": INPUT_TOKENS + OUTPUT_TOKENS,
    },
    "metrics": {"latencyMs": 1},
}


def environment(url: str) -> dict[str, str]:
    return {
        "AWS_ENDPOINT_URL_BEDROCK_RUNTIME": url,
        "AWS_ENDPOINT_URL_BEDROCK": url,
        "AWS_BEDROCK_RUNTIME_ENDPOINT": url,  # LiteLLM
        "ANTHROPIC_BEDROCK_BASE_URL": url,
        "AWS_REGION": os.environ.get("AWS_REGION") or "us-east-1",
        # Either of these, if on, would choose another endpoint.
        "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS": "false",
        "LANGSMITH_GATEWAY": "false",
        # With no keys in the environment, boto3 would go and fetch a role's.
        "AWS_ACCESS_KEY_ID": "scripted",
        "AWS_SECRET_ACCESS_KEY": "scripted",
        "AWS_EC2_METADATA_DISABLED": "true",
    }


def routes(script: Script) -> list[Route]:
    async def endpoint(request: Request) -> Response:
        operation, body = request.path_params["operation"], await request.json()
        answer = _converse if operation.startswith("converse") else create_message
        try:
            reply = await answer(script, body)
        except RefusalError as refusal:
            status = 403 if refusal.status == 401 else refusal.status  # AWS has no 401
            kind = f"{ERRORS.get(status, 'Validation')}Exception"
            headers = {"x-amzn-errortype": kind, "x-should-retry": "false"}
            return JSONResponse({"message": refusal.message}, status, headers)
        if not operation.endswith("stream"):
            return JSONResponse(reply)
        events = converse_events(reply) if answer is _converse else chunks(message_events(reply))
        stream = b"".join(frame(name, event) for name, event in events)
        return Response(stream, media_type="application/vnd.amazon.eventstream")

    return [Route("/{prefix:path}model/{model:path}/{operation}", endpoint, methods=["POST"])]


async def _converse(script: Script, body: Json) -> Json:
    system = [Message("system", _text(body["system"]))] if body.get("system") else []
    messages = [message for item in body["messages"] for message in _read(item)]
    specs = [tool.get("toolSpec") for tool in body.get("toolConfig", {}).get("tools", ())]
    tools = [spec["name"] for spec in specs if spec]
    answer = await script(Question(system + messages, tools, body, "bedrock", _form(body)))
    return METADATA | {
        "output": {"message": {"role": "assistant", "content": list(_write(answer))}},
        "stopReason": "tool_use" if answer.calls else "end_turn",
    }


def _form(body: Json) -> Form:
    config = body.get("toolConfig", {})
    specs = [tool["toolSpec"] for tool in config.get("tools", ()) if "toolSpec" in tool]
    form = Form(
        {s["name"]: Tool(s.get("description"), s.get("inputSchema", {}).get("json")) for s in specs}
    )
    if (choice := config.get("toolChoice", {})).keys() & {"any", "tool"}:
        form.forced = [choice["tool"]["name"]] if "tool" in choice else []
    if text_format := body.get("outputConfig", {}).get("textFormat"):
        form.schema = json.loads(text_format["structure"]["jsonSchema"]["schema"])
    else:
        form.schema = schema_of(body.get("additionalModelRequestFields") or {})
    return form


def _text(blocks: list[Json]) -> str:
    return "".join(json.dumps(b["json"]) if "json" in b else b.get("text", "") for b in blocks)


def _read(item: Json) -> Iterator[Message]:
    blocks = item["content"]
    if item["role"] == "assistant":
        uses = [block["toolUse"] for block in blocks if "toolUse" in block]
        calls = [Call(use["name"], use["input"], use["toolUseId"]) for use in uses]
        thought = blocks[0].get("reasoningContent", {}).get("reasoningText", {}) if blocks else {}
        signature = thought.get("signature") if thought.get("text") == THOUGHT else None
        yield Message("assistant", _text(blocks), calls, signature=signature)
        return
    for block in blocks:
        if result := block.get("toolResult"):
            yield Message("tool", _text(result["content"]), call_id=result["toolUseId"])
        elif "text" in block:
            yield Message("user", block["text"])


def _write(answer: Message) -> Iterator[Json]:
    if answer.signature:
        thought = {"text": THOUGHT, "signature": answer.signature}
        yield {"reasoningContent": {"reasoningText": thought}}
    if answer.text:
        yield {"text": answer.text}
    for call in answer.calls:
        yield {"toolUse": {"toolUseId": call.id, "name": call.tool, "input": call.arguments}}


def converse_events(reply: Json) -> Iterator[tuple[str, Json]]:
    yield "messageStart", {"role": "assistant"}
    for index, block in enumerate(reply["output"]["message"]["content"]):
        where: Json = {"contentBlockIndex": index}
        deltas: list[Json]
        if use := block.get("toolUse"):
            start = {"toolUse": {"toolUseId": use["toolUseId"], "name": use["name"]}}
            yield "contentBlockStart", where | {"start": start}
            arguments = pieces(json.dumps(use["input"])) if use["input"] else [""]
            deltas = [{"toolUse": {"input": piece}} for piece in arguments]
        elif "text" in block:
            deltas = [{"text": piece} for piece in pieces(block["text"])]
        else:
            thought = block["reasoningContent"]["reasoningText"]
            deltas = [{"reasoningContent": {name: value}} for name, value in thought.items()]
        for delta in deltas:
            yield "contentBlockDelta", where | {"delta": delta}
        yield "contentBlockStop", where
    yield "messageStop", {"stopReason": reply["stopReason"]}
    yield "metadata", METADATA


def chunks(events: Iterable[Json]) -> Iterator[tuple[str, Json]]:
    for event in events:
        yield "chunk", {"bytes": base64.b64encode(json.dumps(event).encode()).decode()}


def frame(name: str, event: Json, kind: str = "event") -> bytes:
    """One message of AWS's binary event stream. botocore can only read these."""
    fields = {f":{kind}-type": name, ":content-type": "application/json", ":message-type": kind}
    headers = b"".join(
        bytes([len(key)]) + key.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for key, value in fields.items()  # 7 marks a string
    )
    payload = json.dumps(event).encode()
    lengths = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    return _with_checksum(_with_checksum(lengths) + headers + payload)


def _with_checksum(data: bytes) -> bytes:
    return data + struct.pack(">I", zlib.crc32(data))
