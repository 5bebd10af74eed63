"""Gemini's generateContent format. A signature is base64 text."""

import json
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
ERRORS = {403: "PERMISSION_DENIED", 404: "NOT_FOUND", 429: "RESOURCE_EXHAUSTED"}
USAGE = {
    "promptTokenCount": INPUT_TOKENS,
    "candidatesTokenCount": OUTPUT_TOKENS,
    "totalTokenCount": INPUT_TOKENS + OUTPUT_TOKENS,
}


def environment(url: str) -> dict[str, str]:
    return {
        "GOOGLE_GEMINI_BASE_URL": url,
        "GOOGLE_VERTEX_BASE_URL": url,
        "GEMINI_API_BASE": f"{url}/v1beta",  # LiteLLM
        "GEMINI_API_KEY": "scripted",
        # Any of these, if on, would choose another service.
        "GOOGLE_GENAI_USE_VERTEXAI": "false",
        "GOOGLE_GENAI_USE_ENTERPRISE": "false",
        "LANGSMITH_GATEWAY": "false",
    }


def routes(script: Script) -> list[Route]:
    async def generate(request: Request) -> Response:
        streams = request.url.path.endswith(":streamGenerateContent")
        try:
            parts = _write(await script(_question(await request.json())), streams)
        except RefusalError as refusal:
            return _error(refusal)
        if not streams:
            return JSONResponse(_reply(parts))
        # Each chunk has the running totals, so adding them up is wrong.
        chunks = [_reply([part], last=part is parts[-1]) for part in parts]
        return Response("".join(map(sse, chunks)), media_type="text/event-stream")

    return [
        Route(f"/{{model:path}}:{method}", generate, methods=["POST"])
        for method in ("generateContent", "streamGenerateContent")
    ]


def _error(refusal: RefusalError) -> Response:
    status, message = refusal.status, refusal.message
    if status == 401:  # as the service answers a bad key
        status, message = 400, "API key not valid. Please pass a valid API key."
    error = {"code": status, "message": message, "status": ERRORS.get(status, "INVALID_ARGUMENT")}
    return JSONResponse({"error": error}, status)


def _reply(parts: list[Json], last: bool = True) -> Json:
    candidate: Json = {"index": 0, "content": {"role": "model", "parts": parts}}
    if last:
        candidate["finishReason"] = "STOP"
    return {"candidates": [candidate], "usageMetadata": USAGE, "modelVersion": "scripted"}


def _write(answer: Message, streams: bool) -> list[Json]:
    said = pieces(answer.text) if streams else [answer.text]
    texts: list[Json] = [{"text": piece} for piece in said if piece]
    calls: list[Json] = [
        {"functionCall": {"name": c.tool, "args": c.arguments} | ({"id": c.id} if c.id else {})}
        for c in answer.calls
    ]
    parts = texts + calls or [{"text": ""}]
    if answer.signature:
        (calls[0] if calls else parts[-1])["thoughtSignature"] = answer.signature
    return [{"text": THOUGHT, "thought": True}, *parts] if answer.thinks else parts


def _field(item: Json, name: str) -> Any:
    """The service takes each name in snake case and in camel case."""
    first, *rest = name.split("_")
    return item.get(name) or item.get(first + "".join(map(str.title, rest)))


def _question(body: Json) -> Question:
    system = _field(body, "system_instruction")
    messages = [Message("system", _text(system["parts"]))] if system else []
    messages += [message for item in body["contents"] for message in _read(item)]
    groups = [_field(tool, "function_declarations") or () for tool in body.get("tools") or ()]
    tools = {
        tool["name"]: Tool(
            tool.get("description"),
            _field(tool, "parameters_json_schema") or tool.get("parameters"),
        )
        for group in groups
        for tool in group
    }
    return Question(messages, [*tools], body, "gemini", _form(body, tools))


def _form(body: Json, tools: dict[str, Tool]) -> Form:
    form, config = Form(tools), _field(body, "generation_config") or {}
    calling = _field(_field(body, "tool_config") or {}, "function_calling_config") or {}
    if calling.get("mode", "").upper() == "ANY":
        form.forced = _field(calling, "allowed_function_names") or []
    media_type = _field(config, "response_mime_type")
    schema = _field(config, "response_json_schema") or _field(config, "response_schema")
    form.schema = schema or ({} if media_type == "application/json" else None)
    form.is_bare = media_type == "text/x.enum"
    return form


def _text(parts: list[Json]) -> str:
    return "".join(part.get("text", "") for part in parts if not part.get("thought"))


def _read(item: Json) -> Iterator[Message]:
    """Calls need not have ids: their order then pairs them with their results."""
    parts = item.get("parts") or []
    if item.get("role") == "model":
        calling = [part for part in parts if _field(part, "function_call")]
        uses = [_field(part, "function_call") for part in calling]
        calls = [
            Call(u["name"], u.get("args", {}), u.get("id", str(n))) for n, u in enumerate(uses)
        ]
        # With calls, the signature is valid only on the first of them.
        signatures = (_field(part, "thought_signature") for part in calling[:1] or parts)
        signature = next(filter(None, signatures), None)
        standard = signature and signature.replace("-", "+").replace("_", "/")
        yield Message("assistant", _text(parts), calls, signature=standard)
        return
    for number, part in enumerate(parts):
        if result := _field(part, "function_response"):
            text = json.dumps(result["response"], ensure_ascii=False)
            yield Message("tool", text, call_id=result.get("id", str(number)))
        elif "text" in part:
            yield Message("user", part["text"])
