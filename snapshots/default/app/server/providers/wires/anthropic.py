"""Anthropic's Messages."""

import json
import re
from collections.abc import Callable, Collection, Sequence
from typing import Any, ClassVar

from ...core.events import Finish
from ...core.files import MEDIA, PDF
from ...window.messages import Block, Json, Media, Message, merged
from ..contract import Answer, Framing, Wire, text_of, unknown_block, with_text
from ..framing import usual_framing

LIMITS = (
    *("max_tokens", "model_context_window_exceeded"),
    *("server_timeout", "schema_enforcement_failed"),
)
FINISHES: dict[str, Finish] = dict.fromkeys(LIMITS, "length")
FINISHES["refusal"] = "refusal"
PAUSES = ("pause_turn", "compaction")
HOSTED_CALLS = ("server_tool_use", "mcp_tool_use")
NO_OUTPUT = "[No output]"
CACHE = {"cache_control": {"type": "ephemeral"}}


class Messages(Wire):
    path: ClassVar = re.compile(r"/v1/messages$|/anthropic/models/.+:(streamR|r)awPredict$")
    call_id: ClassVar = re.compile(r"[\w-]{1,64}", re.ASCII)
    binds_thoughts: ClassVar = True
    text_path: ClassVar[Sequence[str | int]] = ("delta", "text")
    media_types: ClassVar[Collection[str]] = MEDIA

    def takes(self, body: Json) -> bool:
        """Services that send text messages have this path too."""
        return "messages" in body and ("anthropic_version" in body or "model" in body)

    def framing(self, streamed: bool) -> Framing:
        return usual_framing(streamed)

    def part(self, given: str | Media) -> Block:
        if isinstance(given, str):
            return Block("text", given, {"type": "text", "text": given})
        source = {"type": "base64", "media_type": given.media_type, "data": given.data}
        kind = "document" if given.media_type == PDF else "image"
        return Block("other", raw={"type": kind, "source": source})

    def read(self, body: Json) -> list[Message]:
        messages = []
        for item in body["messages"]:
            close_gaps(blocks := _blocks(item["content"]), lambda block: block)
            messages.append(Message(item["role"], [*filter(None, map(_read, blocks))], item))
        _drop_abandoned_calls(messages)
        return messages

    def write(self, body: Json, messages: list[Message]) -> Json:
        items = [
            {"role": message.role, "content": [*filter(None, map(_write, message.blocks))]}
            for message in merged(messages)
        ]
        return body | {"messages": items}

    def cached(self, body: Json, url: str, key: str) -> Json:
        """The mark on the system text outlasts a cut of the history."""
        system, last = _blocks(body.get("system") or []), body["messages"][-1]
        blocks = (block for item in body["messages"] for block in item["content"])
        if any(
            "cache_control" in each for each in (body, *system, *(body.get("tools") or ()), *blocks)
        ):
            return body
        messages = [*body["messages"][:-1], last | {"content": _marked(last["content"])}]
        return body | {"messages": messages} | ({"system": _marked(system)} if system else {})

    def observe(self, event: Json, answer: Answer) -> bool:
        message, delta = event.get("message", event), event.get("delta", {})
        for index, block in _given_blocks(event):
            answer.hear(block.get("text"))
            answer.think(block.get("thinking"))
            if block["type"] == "tool_use":
                call = answer.call(index)
                call.id, call.tool, call.parsed = block["id"], block["name"], "index" not in event
                call.arguments = json.dumps(block["input"]) if block["input"] else ""
        answer.hear(delta.get("text"))
        answer.think(delta.get("thinking"))
        if "partial_json" in delta and event["index"] in answer.calls:
            answer.calls[event["index"]].arguments += delta["partial_json"]
        if reason := delta.get("stop_reason") or message.get("stop_reason"):
            answer.paused = reason in PAUSES
            answer.finish = "length" if answer.paused else FINISHES.get(reason, "stop")
        if usage := message.get("usage"):  # running totals, of which a delta may have only some
            total = answer.usage
            read, written = (
                usage.get(f"cache_{way}_input_tokens") or 0 for way in ("read", "creation")
            )
            total.input_tokens = max(
                total.input_tokens, (usage.get("input_tokens") or 0) + read + written
            )
            total.cached_input_tokens = max(total.cached_input_tokens, read)
            total.output_tokens = usage.get("output_tokens") or total.output_tokens
            thinking = (usage.get("output_tokens_details") or {}).get("thinking_tokens")
            total.reasoning_tokens = thinking or total.reasoning_tokens
        return False

    def mend(self, event: Json, answer: Answer) -> list[Json]:
        for index, block in _given_blocks(event):
            if call := answer.calls.get(index):
                block |= {"id": call.id, "name": call.tool} | (
                    {"input": {}} if call.blanked else {}
                )
                if call.dropped and "content" in event:
                    event["content"].remove(block)
        delta = event.get("delta", event)
        if delta.get("stop_reason") in FINISHES:
            delta["stop_reason"] = "tool_use" if answer.has_calls else "end_turn"
        if call := answer.calls.get(event.get("index")):
            if "partial_json" in delta:
                delta["partial_json"] = call.fragment(delta["partial_json"])
            return [] if call.dropped else [event]
        return [event]


def close_gaps(blocks: list[Json], holder: Callable[[Json], Json]) -> None:
    """A blank text is refused, so one that parts two cited texts joins the first.

    `holder` gives the part of a block that has its `text`.
    """
    for number in reversed(range(1, len(blocks) - 1)):
        before, gap, after = blocks[number - 1 : number + 2]
        if gap.get("text", "").isspace() and "text" in holder(before) and "text" in holder(after):
            holder(before)["text"] += blocks.pop(number)["text"]


def _drop_abandoned_calls(messages: list[Message]) -> None:
    """A call of the provider's own tool may lack its result only until the user speaks again."""
    answered: set[str | None] = set()
    is_past = False
    for message in reversed(messages):
        answered.update(block.raw.get("tool_use_id") for block in message.blocks)
        if message.role != "assistant":
            is_past = is_past or any(block.kind != "result" for block in message.blocks)
        elif is_past:
            message.blocks = [
                block
                for block in message.blocks
                if block.raw["type"] not in HOSTED_CALLS or block.raw["id"] in answered
            ]


def _given_blocks(event: Json) -> list[tuple[int, Json]]:
    if "content_block" in event:
        return [(event["index"], event["content_block"])]
    return list(enumerate(event.get("content") or ()))


def _blocks(content: Any) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _marked(blocks: list[Json]) -> list[Json]:
    return [*blocks[:-1], blocks[-1] | CACHE] if blocks[-1].get("text", "-").strip() else blocks


def _read(block: Json) -> Block | None:
    match block["type"]:
        case "text":
            return Block("text", block["text"], block)
        case "thinking" | "redacted_thinking":
            return (
                Block("thought", raw=block) if block.get("signature") or block.get("data") else None
            )
        case "tool_use":
            return Block("call", json.dumps(block.get("input")), block, block["id"], block["name"])
        case "tool_result":
            return Block("result", text_of(block.get("content")), block, block["tool_use_id"])
    return unknown_block(block)


def _write(block: Block) -> Json:
    if block.kind == "call":
        use = {"id": block.id, "name": block.tool, "input": json.loads(block.text)}
        return block.raw | {"type": "tool_use"} | use
    if block.kind == "result":
        content = with_text(block.raw.get("content"), block.text)
        if isinstance(content, list):
            content = [part for part in content if part.get("text", "-").strip()]
        return block.raw | {
            "type": "tool_result",
            "tool_use_id": block.id,
            "content": content or (NO_OUTPUT if block.raw.get("is_error") else ""),
        }
    return block.raw
