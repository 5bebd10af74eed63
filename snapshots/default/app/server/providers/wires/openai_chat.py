"""Chat Completions."""

import json
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, ClassVar

from ...core.events import Finish, Usage
from ...core.files import MEDIA, PDF
from ...window.messages import Block, Json, Media, Message, as_object
from ..contract import Answer, Framing, Wire, text_of, unknown_block, with_text
from ..framing import Whole
from .openai_compatible import DIALECTS, ChatStream, keep_reasoning, with_reasoning

LIMITS = ("length", "model_length", "max_tokens", "model_context_window_exceeded")
FINISHES: dict[str, Finish] = dict.fromkeys(LIMITS, "length")
FINISHES |= dict.fromkeys(("content_filter", "sensitive"), "content_filter")
FAILURES = ("error", "abort", "network_error", "insufficient_system_resource")
REASONING = (
    *("reasoning_content", "reasoning", "reasoning_details"),
    *("thinking_blocks", "extra_content"),
)


class ChatCompletions(Wire):
    path: ClassVar = re.compile(r"/chat/completions$")
    call_id: ClassVar = re.compile(r".{1,40}")
    binds_thoughts: ClassVar = False
    text_path: ClassVar[Sequence[str | int]] = ("choices", 0, "delta", "content")
    media_types: ClassVar[Collection[str]] = MEDIA
    heartbeat: ClassVar[Json | None] = {
        "id": "",
        "object": "",
        "created": 0,
        "model": "",
        "choices": [],
    }
    dialects: ClassVar[Mapping[str, Callable[[Json], Json]]] = DIALECTS

    def takes(self, body: Json) -> bool:
        return "messages" in body

    def framing(self, streamed: bool) -> Framing:
        return ChatStream() if streamed else Whole()

    def part(self, given: str | Media) -> Block:
        if isinstance(given, str):
            return Block("text", given)
        if given.media_type == PDF:
            file = {"filename": given.name, "file_data": given.url}
            return Block("other", raw={"type": "file", "file": file})
        return Block("other", raw={"type": "image_url", "image_url": {"url": given.url}})

    def read(self, body: Json) -> list[Message]:
        return [_read(item) for item in body["messages"]]

    def write(self, body: Json, messages: list[Message]) -> Json:
        return body | {"messages": [item for message in messages for item in _write(message)]}

    def cached(self, body: Json, url: str, key: str) -> Json:
        return body | {"prompt_cache_key": body.get("prompt_cache_key") or key}

    def observe(self, event: Json, answer: Answer) -> bool:
        if usage := event.get("usage"):
            answer.usage = read_usage(usage, "prompt", "completion")
        changed = False
        for choice in event.get("choices") or ():
            if choice.get("delta") is None and "message" not in choice:
                choice["delta"], changed = {}, True  # a note from Azure's filter
            said = choice.get("delta") or choice.get("message") or {}
            for piece in said.get("tool_calls") or ():
                changed = _observe_call(piece, answer) or changed
            keep_reasoning(said, answer, streamed="message" not in choice)
            if isinstance(parts := said.get("content"), list):  # which frameworks cannot read
                said["content"] = text_of([part for part in parts if part.get("type") == "text"])
                changed = True
            if refusal := said.get("refusal"):  # some frameworks drop it, and some raise
                said["content"], said["refusal"] = text_of(said.get("content")) + refusal, None
                answer.refused = changed = True
            answer.hear(said.get("content"))
            if (reason := choice.get("finish_reason")) in FAILURES:
                answer.error = reason
            elif (reason or "message" in choice) and not answer.filtered:
                answer.finish = FINISHES.get(reason or "", "stop")
                has_calls = answer.finish == "stop" and answer.calls
                choice["finish_reason"] = "tool_calls" if has_calls else answer.finish
                changed = changed or choice["finish_reason"] != reason
        return changed

    def mend(self, event: Json, answer: Answer) -> list[Json]:
        for choice in event.get("choices") or ():
            said = choice.get("delta") or choice.get("message") or {}
            for piece in said.pop("tool_calls", None) or ():
                call, function = answer.calls[piece["index"]], piece.get("function")
                if function is not None:
                    function["arguments"] = call.fragment(function.get("arguments") or "")
                    if function.get("name"):
                        piece["id"], function["name"] = call.id, call.tool
                    else:
                        piece.pop("id", None)
                if not call.dropped:
                    said.setdefault("tool_calls", []).append(piece)
            if choice.get("finish_reason"):
                choice["finish_reason"] = "tool_calls" if answer.has_calls else "stop"
        return [event]


def read_usage(usage: Json, read: str, written: str) -> Usage:
    return Usage(
        usage.get(f"{read}_tokens") or 0,
        usage.get(f"{written}_tokens") or 0,
        (usage.get(f"{read}_tokens_details") or {}).get("cached_tokens") or 0,
        (usage.get(f"{written}_tokens_details") or {}).get("reasoning_tokens") or 0,
    )


def _observe_call(piece: Json, answer: Answer) -> bool:
    """Some servers number no call, or all alike. Those send each call in one piece."""
    if "extra_content" in piece:  # Gemini's signature may come by itself
        piece.setdefault("function", {"arguments": ""})
    function, given = piece.get("function") or {}, piece.get("index")
    known = answer.calls.get(given)
    if given is None or (
        known
        and function.get("name")
        and function.get("arguments")
        and as_object(known.arguments) is not None
    ):
        piece["index"] = len(answer.calls) - (not function.get("name"))
    call = answer.call(piece["index"])
    call.id, call.tool = call.id or piece.get("id") or "", call.tool or function.get("name") or ""
    arguments = function.get("arguments") or ""
    call.arguments += arguments if isinstance(arguments, str) else json.dumps(arguments)
    return bool(piece["index"] != given)


def _read(item: Json) -> Message:
    role, content = item["role"], item.get("content")
    if role == "tool":
        return Message("user", [Block("result", text_of(content), item, item["tool_call_id"])])
    blocks = []
    if thought := {name: item[name] for name in REASONING if item.get(name)}:
        blocks.append(Block("thought", raw=thought))
    if isinstance(content, list):
        blocks += [
            unknown_block(p) if p.get("text") is None else Block("text", p["text"], p)
            for p in content
        ]
    elif content:
        blocks.append(Block("text", content))
    for call in item.get("tool_calls") or ():
        function = call["function"]
        blocks.append(
            Block("call", function.get("arguments") or "", call, call["id"], function["name"])
        )
    return Message(role if role in ("user", "assistant") else "system", blocks, item)


def _write(message: Message) -> Iterator[Json]:
    item = {
        n: v for n, v in message.raw.items() if n != "tool_calls" and not (n in REASONING and v)
    }
    parts, kept = [], ""
    for block in message.blocks:
        if block.kind == "result":
            content = with_text(block.raw.get("content") or "", block.text)
            named = {"name": block.tool} if "name" in block.raw else {}
            yield block.raw | named | {"role": "tool", "tool_call_id": block.id, "content": content}
        elif block.kind == "thought" and "type" not in block.raw:  # which a content part has
            item, kept = item | block.raw, kept or block.text
        elif block.kind == "call":
            function = {"name": block.tool, "arguments": block.text}
            item.setdefault("tool_calls", []).append(
                (block.raw or {"type": "function"}) | {"id": block.id, "function": function}
            )
        else:
            parts.append(block)
    if parts or "tool_calls" in item:
        given: Any = [block.raw or {"type": "text", "text": block.text} for block in parts]
        plain = not any(block.raw for block in parts)
        text = "\n\n".join(block.text for block in parts) or None
        item = {"role": message.role} | item | {"content": text if plain else given}
        yield with_reasoning(item, kept) if kept else item
