"""The Responses format. Like the real service, it stores responses and conversations."""

import json
import secrets
from collections.abc import Iterator
from typing import Any

from starlette.responses import JSONResponse, Response

from ..conversation import (
    INPUT_TOKENS,
    OUTPUT_TOKENS,
    Call,
    Message,
    Question,
    RefusalError,
    Script,
    parsed,
    pieces,
    sse,
)
from .openai_chat import form_of, text_of

Json = dict[str, Any]
USAGE = {
    "input_tokens": INPUT_TOKENS,
    "input_tokens_details": {"cached_tokens": 0},
    "output_tokens": OUTPUT_TOKENS,
    "output_tokens_details": {"reasoning_tokens": 0},
    "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
}


class Responses:
    def __init__(self, script: Script) -> None:
        self._script = script
        self._stored: dict[str, list[Json]] = {}

    async def create(self, body: Json) -> Response:
        parent, conversation = body.get("previous_response_id"), body.get("conversation")
        if isinstance(conversation, dict):
            conversation = conversation["id"]
        if parent and parent not in self._stored:
            raise RefusalError(400, "Previous response not found.", "previous_response_not_found")
        given = body.get("input") or []
        items = [{"role": "user", "content": given}] if isinstance(given, str) else given
        items = self._stored.get(parent or conversation or "", []) + items
        system = [Message("system", body["instructions"])] if body.get("instructions") else []
        tools = [tool.get("name", tool["type"]) for tool in body.get("tools") or ()]
        form = form_of(body, (body.get("text") or {}).get("format"))
        question = Question(system + _read(items), tools, body, "openai_responses", form)
        output = list(_write(await self._script(question)))
        response_id = f"resp_{secrets.token_hex(8)}"
        if body.get("store") is not False:
            self._stored[conversation or response_id] = items + output
        response = {
            "id": response_id,
            "object": "response",
            "created_at": 0,
            "model": body.get("model"),
            "status": "completed",
            "output": output,
            "usage": USAGE,
            "tools": [],
            "tool_choice": "auto",
            "parallel_tool_calls": True,
        }
        if not body.get("stream"):
            return JSONResponse(response)
        frames = (
            sse({"type": f"response.{name}", "sequence_number": number} | data, f"response.{name}")
            for number, (name, data) in enumerate(response_events(response))
        )
        return Response("".join(frames), media_type="text/event-stream")


def _read(items: list[Json]) -> list[Message]:
    messages: list[Message] = []
    for item in items:
        kind, role = item.get("type", "message"), item.get("role", "assistant")
        if kind == "function_call_output":
            messages.append(Message("tool", text_of(item["output"]), call_id=item["call_id"]))
            continue
        if role != "assistant":
            messages.append(Message(role.replace("developer", "system"), text_of(item["content"])))
            continue
        # One answer spans several items: its reasoning, its text and each call.
        if not messages or messages[-1].role != "assistant":
            messages.append(Message("assistant"))
        answer = messages[-1]
        if kind == "reasoning":
            answer.signature = item.get("encrypted_content")
        elif kind == "function_call":
            answer.calls.append(Call(item["name"], parsed(item["arguments"]), item["call_id"]))
        else:
            answer.text += text_of(item.get("content"))
    return messages


def _write(answer: Message) -> Iterator[Json]:
    def item(kind: str, prefix: str, **fields: Any) -> Json:
        return {
            "type": kind,
            "id": f"{prefix}_{secrets.token_hex(8)}",
            "status": "completed",
        } | fields

    if answer.signature:
        yield item("reasoning", "rs", summary=[], encrypted_content=answer.signature)
    if answer.text:
        part = {"type": "output_text", "text": answer.text, "annotations": []}
        yield item("message", "msg", role="assistant", content=[part])
    for call in answer.calls:
        arguments = json.dumps(call.arguments)
        yield item("function_call", "fc", call_id=call.id, name=call.tool, arguments=arguments)


def response_events(response: Json) -> Iterator[tuple[str, Json]]:
    yield "created", {"response": response | {"status": "in_progress", "output": [], "usage": None}}
    for index, item in enumerate(response["output"]):
        where = {"output_index": index, "item_id": item["id"]}
        empty: Json = {"message": {"content": []}, "function_call": {"arguments": ""}}
        yield (
            "output_item.added",
            {"output_index": index, "item": item | empty.get(item["type"], {})},
        )
        for part in item.get("content", ()):
            where["content_index"] = 0
            yield "content_part.added", where | {"part": part | {"text": ""}}
            for piece in pieces(part["text"]):
                yield "output_text.delta", where | {"delta": piece, "logprobs": []}
            yield "output_text.done", where | {"text": part["text"], "logprobs": []}
            yield "content_part.done", where | {"part": part}
        if arguments := item.get("arguments"):
            yield "function_call_arguments.delta", where | {"delta": arguments}
            yield (
                "function_call_arguments.done",
                where | {"arguments": arguments, "name": item["name"]},
            )
        yield "output_item.done", {"output_index": index, "item": item}
    yield "completed", {"response": response}
