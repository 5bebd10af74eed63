"""The Chat Completions format."""

import json
import secrets
from typing import Any

from starlette.responses import JSONResponse, Response

from ..conversation import (
    INPUT_TOKENS,
    OUTPUT_TOKENS,
    THOUGHT,
    Call,
    Form,
    Message,
    Question,
    Script,
    Tool,
    parsed,
    pieces,
    sse,
)

USAGE = {
    "prompt_tokens": INPUT_TOKENS,
    "completion_tokens": OUTPUT_TOKENS,
    "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
}


def text_of(content: Any) -> str:
    if isinstance(content, list):
        return "".join(part.get("text", "") for part in content)
    return content or ""


def form_of(body: dict[str, Any], text_format: dict[str, Any] | None) -> Form:
    """Responses has the same fields, less a level."""
    functions = (tool.get("function", tool) for tool in body.get("tools") or ())
    form = Form(
        {
            f["name"]: Tool(f.get("description"), f.get("parameters"))
            for f in functions
            if "name" in f
        }
    )
    if (choice := body.get("tool_choice")) == "required":
        form.forced = []
    elif isinstance(choice, dict) and choice.get("type") == "function":
        form.forced = [choice.get("function", choice)["name"]]
    if text_format and text_format.get("type") in ("json_schema", "json_object"):
        form.schema = text_format.get("json_schema", text_format).get("schema") or {}
    return form


async def chat_completions(script: Script, body: dict[str, Any]) -> Response:
    tools = [tool["function"]["name"] for tool in body.get("tools") or ()]
    messages = [_read(item) for item in body["messages"]]
    form = form_of(body, body.get("response_format"))
    answer = await script(Question(messages, tools, body, "openai_chat", form))
    calls = [
        {
            "index": index,
            "id": call.id,
            "type": "function",
            "function": {"name": call.tool, "arguments": json.dumps(call.arguments)},
        }
        for index, call in enumerate(answer.calls)
    ]
    end = {"index": 0, "finish_reason": "tool_calls" if calls else "stop"}
    common = {"id": f"chatcmpl-{secrets.token_hex(6)}", "created": 0, "model": body.get("model")}
    if not body.get("stream"):
        message = {"role": "assistant", "content": answer.text or None, "tool_calls": calls or None}
        choices = [end | {"message": message}]
        return JSONResponse(
            common | {"object": "chat.completion", "choices": choices, "usage": USAGE}
        )
    deltas: list[dict[str, Any]] = [{"role": "assistant"}]
    deltas += [{"reasoning_content": THOUGHT}] if answer.thinks else []
    deltas += [{"content": piece} for piece in pieces(answer.text)]
    deltas += [{"tool_calls": [call]} for call in calls]
    chunks: list[dict[str, Any]] = [{"choices": [{"index": 0, "delta": d}]} for d in deltas]
    chunks.append({"choices": [end | {"delta": {}}]})
    if (body.get("stream_options") or {}).get("include_usage"):
        chunks.append({"choices": [], "usage": USAGE})
    stream = "".join(sse(common | {"object": "chat.completion.chunk"} | chunk) for chunk in chunks)
    return Response(stream + "data: [DONE]\n\n", media_type="text/event-stream")


def _read(item: dict[str, Any]) -> Message:
    calls = [
        Call(call["function"]["name"], parsed(call["function"]["arguments"]), call["id"])
        for call in item.get("tool_calls") or ()
    ]
    role = item["role"].replace("developer", "system")
    return Message(role, text_of(item.get("content")), calls, item.get("tool_call_id"))
