"""Lets AutoGen's OpenAI client, which speaks only Chat Completions, call the Responses API."""

import json
from collections.abc import AsyncIterator, Iterator
from datetime import timedelta
from typing import Any

import httpx2

from ...providers.contract import text_of
from ...providers.framing import ServerSent
from ...providers.transport import passed_on
from ...window.messages import Json

CHAT = "/chat/completions"
RENAMED = {"max_tokens": "max_output_tokens", "max_completion_tokens": "max_output_tokens"}


class OverResponses(httpx2.AsyncClient):
    """An `http_client` for OpenAIChatCompletionClient."""

    def __init__(self, **options: Any) -> None:
        as_in_the_sdk: Json = {
            "limits": httpx2.Limits(max_connections=1000),
            "follow_redirects": True,
        }
        super().__init__(**as_in_the_sdk | options)

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        if not request.url.path.endswith(CHAT):
            return await super().send(request, **options)
        body = _request(json.loads(request.content))
        url = request.url.copy_with(path=request.url.path.removesuffix(CHAT) + "/responses")
        headers = passed_on(request.headers)
        asked = httpx2.Request(
            "POST", url, headers=headers, json=body, extensions=request.extensions
        )
        sent = await super().send(asked, **options)
        if not sent.is_success:
            return sent
        reply: Json = {"stream": Chunks(sent)}
        if not body.get("stream"):
            reply = {"json": _completion(json.loads(await sent.aread()))}
        response = httpx2.Response(200, headers=passed_on(sent.headers), request=asked, **reply)
        response.elapsed = timedelta()
        return response


class Chunks(httpx2.AsyncByteStream):
    def __init__(self, source: httpx2.Response) -> None:
        self._source, self._calls = source, 0
        self._head: Json = {"id": "", "created": 0, "model": ""}

    async def __aiter__(self) -> AsyncIterator[bytes]:
        framing, unread = ServerSent(), bytearray()
        async for data in self._source.aiter_bytes():
            unread += data
            for _, event in framing.split(unread, False):
                for chunk in self._chunks(event or {}):
                    yield framing.join(self._head | {"object": "chat.completion.chunk"} | chunk)

    async def aclose(self) -> None:
        await self._source.aclose()

    def _chunks(self, event: Json) -> Iterator[Json]:
        def chunk(finish: str | None = None, **delta: Any) -> Json:
            return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}

        match event.get("type"):
            case "response.created":
                self._head = _head(event["response"])
                yield chunk(role="assistant")
            case "response.output_text.delta" | "response.refusal.delta":
                yield chunk(content=event["delta"])
            case "response.output_item.done" if event["item"]["type"] == "function_call":
                yield chunk(tool_calls=[_call(event["item"]) | {"index": self._calls}])
                self._calls += 1
            case "response.completed" | "response.incomplete":
                yield chunk(_finish(event["response"], self._calls > 0))
                yield {"choices": [], "usage": _usage(event["response"])}
            case "error" | "response.failed":
                yield {"error": event.get("response", event).get("error") or event}


def _request(chat: Json) -> Json:
    """An option that Responses lacks is left in, for the provider to refuse by name."""
    body: Json = {"store": False} | {RENAMED.get(name, name): chat[name] for name in chat}
    body.pop("stream_options", None)
    body["input"] = [item for message in body.pop("messages") for item in _items(message)]
    if tools := body.get("tools"):
        body["tools"] = [{"strict": False} | _flat(tool) for tool in tools]
    if isinstance(choice := body.get("tool_choice"), dict):
        body["tool_choice"] = _flat(choice)
    if effort := body.pop("reasoning_effort", None):
        body["reasoning"] = {"effort": effort}
    if form := body.pop("response_format", None):
        body["text"] = {"format": _flat(form)}
    if verbosity := body.pop("verbosity", None):
        body.setdefault("text", {})["verbosity"] = verbosity
    return body


def _flat(nested: Json) -> Json:
    """Chat Completions keeps a thing's fields under the name of its type."""
    return {"type": nested["type"], **nested.get(nested["type"], {})}


def _items(message: Json) -> Iterator[Json]:
    role, content = message["role"], message.get("content")
    if role == "tool":
        output = text_of(content)
        yield {"type": "function_call_output", "call_id": message["tool_call_id"], "output": output}
    elif role == "user":
        parts = content if isinstance(content, list) else [{"type": "text", "text": content}]
        # Responses has no field for the teammate who speaks.
        if (name := message.get("name", "user")) != "user":
            parts = [{"type": "text", "text": f"{name} said:\n"}, *parts]
        yield {"role": role, "content": [_part(part) for part in parts]}
    elif content:
        yield {"role": role, "content": text_of(content)}
    for call in message.get("tool_calls") or ():
        yield {"type": "function_call", "call_id": call["id"], **call["function"]}


def _part(part: Json) -> Json:
    if image := part.get("image_url"):
        detail = image.get("detail", "auto")
        return {"type": "input_image", "image_url": image["url"], "detail": detail}
    return {"type": "input_text", "text": part["text"]}


def _completion(response: Json) -> Json:
    output = response["output"]
    calls = [_call(item) for item in output if item["type"] == "function_call"]
    parts = (part for item in output if item["type"] == "message" for part in item["content"])
    text = "".join(part.get("text") or part.get("refusal") or "" for part in parts)
    message = {"role": "assistant", "content": text or None, "tool_calls": calls or None}
    choice = {"index": 0, "message": message, "finish_reason": _finish(response, bool(calls))}
    rest = {"object": "chat.completion", "choices": [choice], "usage": _usage(response)}
    return _head(response) | rest


def _head(response: Json) -> Json:
    return {"id": response["id"], "created": response["created_at"], "model": response["model"]}


def _call(item: Json) -> Json:
    function = {"name": item["name"], "arguments": item["arguments"]}
    return {"id": item["call_id"], "type": "function", "function": function}


def _finish(response: Json, has_calls: bool) -> str:
    if reason := (response.get("incomplete_details") or {}).get("reason"):
        return "content_filter" if reason == "content_filter" else "length"
    return "tool_calls" if has_calls else "stop"


def _usage(response: Json) -> Json:
    usage = response.get("usage") or {}
    read, written = usage.get("input_tokens", 0), usage.get("output_tokens", 0)
    return {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
