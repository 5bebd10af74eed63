"""Amazon Bedrock: Converse, and InvokeModel in Anthropic's format."""

import json
import re
import zlib
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import ClassVar

from ...core.events import Finish, Usage
from ...core.files import MEDIA, PDF
from ...window.messages import Block, Json, Media, Message, merged
from ..contract import Answer, Framing, Wire
from ..framing import Whole
from . import anthropic, bedrock_framing
from .bedrock_models import DIALECTS

FINISHES: dict[str, Finish] = anthropic.FINISHES | {
    "content_filtered": "content_filter",
    "guardrail_intervened": "content_filter",
}
CACHE_POINT = {"cachePoint": {"type": "default"}}
# A profile may stand for any model. One that refuses a cache point is not sent another.
CACHES = re.compile(r"claude|application-inference-profile")


class InvokeClaude(anthropic.Messages):
    path: ClassVar = re.compile(r"/model/.+/invoke(-with-response-stream)?$")

    def takes(self, body: Json) -> bool:
        """An inference profile's address does not name its model."""
        return "anthropic_version" in body and "messages" in body

    def framing(self, streamed: bool) -> Framing:
        return bedrock_framing.Chunks() if streamed else Whole()


class Converse(Wire):
    path: ClassVar = re.compile(r"/model/.+/converse(-stream)?$")
    call_id: ClassVar = anthropic.Messages.call_id
    binds_thoughts: ClassVar = True
    media_types: ClassVar[Collection[str]] = MEDIA
    dialects: ClassVar[Mapping[str, Callable[[Json], Json]]] = DIALECTS
    text_path: ClassVar[Sequence[str | int]] = ("contentBlockDelta", "delta", "text")

    def framing(self, streamed: bool) -> Framing:
        return bedrock_framing.EventStream() if streamed else Whole()

    def part(self, given: str | Media) -> Block:
        if isinstance(given, str):
            return Block("text", given, {"text": given})
        file = {"format": given.media_type.partition("/")[2], "source": {"bytes": given.data}}
        if given.media_type != PDF:
            return Block("other", raw={"image": file})
        # Few characters are allowed, and no two may be alike. The label has the real name.
        name = f"document {zlib.crc32(given.data.encode()):08x}"
        return Block("other", raw={"document": file | {"name": name}})

    def read(self, body: Json) -> list[Message]:
        return [_read_message(item) for item in body["messages"]]

    def write(self, body: Json, messages: list[Message]) -> Json:
        write = _write if body.get("toolConfig") else _write_without_tools
        items = [
            {"role": message.role, "content": [*filter(None, map(write, message.blocks))]}
            for message in merged(messages)
        ]
        return body | {"messages": items}

    def cached(self, body: Json, url: str, key: str) -> Json:
        system, last = body.get("system") or [], body["messages"][-1]
        blocks = (block for item in body["messages"] for block in item["content"])
        tools = body.get("toolConfig", {}).get("tools", ())
        has_point = any("cachePoint" in each for each in (*system, *tools, *blocks))
        if has_point or not CACHES.search(url):
            return body
        messages = [*body["messages"][:-1], last | {"content": [*last["content"], CACHE_POINT]}]
        return (
            body | {"messages": messages} | ({"system": [*system, CACHE_POINT]} if system else {})
        )

    def observe(self, event: Json, answer: Answer) -> bool:
        details = _details(event)
        for index, block in _given_blocks(details):
            answer.hear(block.get("text"))
            thought = block.get("reasoningContent", {})
            answer.think(thought.get("reasoningText", thought).get("text"))
            if (use := block.get("toolUse")) and _is_the_agents(use, index in answer.calls):
                call, given = answer.call(index), use.get("input", "")
                call.id, call.tool = use.get("toolUseId", call.id), use.get("name", call.tool)
                call.parsed = "output" in details
                call.arguments += json.dumps(given) if call.parsed else given
        if (reason := details.get("stopReason")) and not reason.startswith("malformed"):
            answer.finish = FINISHES.get(reason, "stop")
        if usage := details.get("usage"):
            read, written = (usage.get(f"cache{way}InputTokens", 0) for way in ("Read", "Write"))
            answer.usage = Usage(usage["inputTokens"] + read + written, usage["outputTokens"], read)
        return False

    def mend(self, event: Json, answer: Answer) -> list[Json]:
        details = _details(event)
        for index, block in _given_blocks(details):
            if (use := block.get("toolUse")) and (call := answer.calls.get(index)):
                if "name" in use:
                    use |= {"toolUseId": call.id, "name": call.tool}
                if "input" in use and call.blanked:
                    use["input"] = {} if call.parsed else call.fragment(use["input"])
                if call.dropped and call.parsed:
                    details["output"]["message"]["content"].remove(block)
        if details.get("stopReason") in FINISHES:
            details["stopReason"] = "tool_use" if answer.has_calls else "end_turn"
        streamed = answer.calls.get(details.get("contentBlockIndex"))
        return [] if streamed and streamed.dropped else [event]


def _details(event: Json) -> Json:
    details: Json = event if "output" in event else next(iter(event.values()))
    return details


def _given_blocks(details: Json) -> list[tuple[int, Json]]:
    if block := details.get("start") or details.get("delta"):
        return [(details["contentBlockIndex"], block)]
    return list(enumerate(details.get("output", {}).get("message", {}).get("content", ())))


def _is_the_agents(use: Json, is_known: bool) -> bool:
    """Nova runs some tools itself. In a stream, only a call's first piece says so."""
    return use.get("type") != "server_tool_use" if "name" in use else is_known


def _text(content: list[Json]) -> str:
    return "".join(json.dumps(p["json"]) if "json" in p else p.get("text", "") for p in content)


def _read_message(item: Json) -> Message:
    """A call whose result is in the model's own message is one that the provider ran."""
    role, content = item["role"], item["content"]
    anthropic.close_gaps(
        content, lambda b: (b.get("citationsContent", {}).get("content") or [b])[-1]
    )
    blocks = [*filter(None, map(_read, content))]
    hosted = {block.id for block in blocks if block.kind == "result" and role == "assistant"}
    for block in (block for block in blocks if block.id in hosted):
        name = "toolUse" if block.kind == "call" else "toolResult"
        block.kind, block.raw = "other", {name: block.raw}
    return Message(role, blocks)


def _read(block: Json) -> Block | None:
    if use := block.get("toolUse"):
        return Block("call", json.dumps(use.get("input")), use, use["toolUseId"], use["name"])
    if result := block.get("toolResult"):
        return Block("result", _text(result["content"]), result, result["toolUseId"])
    if (thought := block.get("reasoningContent")) is not None:
        signed = thought.get("reasoningText", {}).get("signature") or "redactedContent" in thought
        return Block("thought", raw=block) if signed else None
    if "cachePoint" in block:
        return Block("signature", raw=block)  # no content either, and kept where it is
    return Block("text" if "text" in block else "other", block.get("text", ""), block)


def _write(block: Block) -> Json:
    if block.kind == "call":
        use = {"toolUseId": block.id, "name": block.tool, "input": json.loads(block.text)}
        return {"toolUse": block.raw | use}
    if block.kind == "result":
        content = block.raw.get("content", [])
        content = content if _text(content) == block.text else [{"text": block.text}]
        content = [part for part in content if part.get("text", "-").strip()]
        content = content or [{"text": anthropic.NO_OUTPUT}]  # some models refuse none
        return {"toolResult": block.raw | {"toolUseId": block.id, "content": content}}
    return block.raw


def _write_without_tools(block: Block) -> Json:
    """Bedrock refuses tool blocks once the agent has no tool left."""
    if block.kind == "call":
        return {"text": f"[Called the tool {block.tool} with {block.text}]"}
    if block.kind == "result":
        return {"text": f"[The tool {block.tool} answered: {block.text}]"}
    return block.raw
