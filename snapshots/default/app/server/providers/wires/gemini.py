"""Gemini's generateContent."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from typing import ClassVar

from ...core.events import Finish, Usage
from ...core.files import MEDIA
from ...window.messages import Block, Json, Media, Message
from ..contract import Answer, Wire
from ..framing import usual_framing

OF_THE_LAST = "of the part before"
# Gemini takes this in place of the signature of a call that it is only told of.
TOLD_OF: Json = {"functionCall": {}, "thoughtSignature": "skip_thought_signature_validator"}
FILTERS = (
    *("SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "LANGUAGE"),
    *("IMAGE_SAFETY", "IMAGE_RECITATION", "IMAGE_PROHIBITED_CONTENT", "MODEL_ARMOR", "ESCALATION"),
)
BAD_SAMPLES = ("MALFORMED_FUNCTION_CALL", "MALFORMED_RESPONSE", "UNEXPECTED_TOOL_CALL")
FINISHES: dict[str, Finish] = {"STOP": "stop", "MAX_TOKENS": "length", "CONTINUATION": "length"}
FINISHES |= dict.fromkeys(FILTERS, "content_filter")
USUAL = {"stop": "STOP", "length": "MAX_TOKENS", "content_filter": "SAFETY"}
"""The reasons that every framework knows."""


class GenerateContent(Wire):
    path: ClassVar = re.compile(r":(streamG|g)enerateContent$")
    call_id: ClassVar = re.compile(r".*")
    binds_thoughts: ClassVar = False
    media_types: ClassVar[Collection[str]] = MEDIA.keys() - {"image/gif"}
    text_path: ClassVar[Sequence[str | int]] = ("candidates", 0, "content", "parts", 0, "text")
    framing = staticmethod(usual_framing)

    def part(self, given: str | Media) -> Block:
        if isinstance(given, str):
            return Block("text", given, {"text": given})
        return Block(
            "other", raw={"inlineData": {"mimeType": given.media_type, "data": given.data}}
        )

    def read(self, body: Json) -> list[Message]:
        messages = [
            Message(
                "assistant" if item.get("role") == "model" else "user",
                [block for part in item.get("parts") or () for block in _read(part)],
            )
            for item in body["contents"]
        ]
        # An agent may have only instructions. Blank texts are left out, and no call may come first.
        if messages and all(b.kind == "text" and not b.text.strip() for b in messages[0].blocks):
            messages[0] = Message("user", [self.part("[No message]")])
        return messages

    def write(self, body: Json, messages: list[Message]) -> Json:
        contents = [
            {
                "role": "model" if message.role == "assistant" else "user",
                "parts": _signed(message.blocks),
            }
            for message in messages
        ]
        return body | {"contents": contents}

    def observe(self, event: Json, answer: Answer) -> bool:
        for part in _parts(event):
            (answer.think if part.get("thought") else answer.hear)(part.get("text"))
            if use := part.get("functionCall"):
                call = answer.call(id(part))
                call.id, call.tool = use.get("id", ""), use["name"]  # it sends only whole calls
                call.arguments = json.dumps(use.get("args") or {})
        if event.get("promptFeedback", {}).get("blockReason"):
            answer.finish, answer.prompt_blocked = "content_filter", True
        changed = False
        for candidate in event.get("candidates", ()):
            if (reason := candidate.get("finishReason")) and (finish := _finish(candidate, answer)):
                answer.finish, candidate["finishReason"] = finish, USUAL[finish]
                changed = changed or reason != USUAL[finish]
        if usage := event.get("usageMetadata"):
            read, cached, said, thought = (
                usage.get(f"{name}TokenCount", 0)
                for name in ("prompt", "cachedContent", "candidates", "thoughts")
            )
            answer.usage = Usage(read, said + thought, cached, thought)
        return changed

    def mend(self, event: Json, answer: Answer) -> list[Json]:
        for part in _parts(event):
            if call := answer.calls.get(id(part)):
                part["functionCall"] |= {"name": call.tool, "args": json.loads(call.arguments)}
                part["functionCall"] |= {"id": call.id} if call.id else {}
                if call.dropped:
                    part.clear()
                    part["text"] = ""
        for candidate in event.get("candidates", ()):
            if "finishReason" in candidate:
                candidate["finishReason"] = "STOP"
        return [event]


def _finish(candidate: Json, answer: Answer) -> Finish | None:
    """None counts as a reply that broke off, which is asked for again."""
    reason = candidate["finishReason"]
    if reason in BAD_SAMPLES:
        # The framework tells the model that it has no such tool. One that it has must not run.
        is_unknown = answer.calls and "undeclared function" in candidate.get("finishMessage", "")
        return "stop" if is_unknown else None
    is_cut = answer.spoke and not answer.calls and reason != "FINISH_REASON_UNSPECIFIED"
    return FINISHES.get(reason, "length" if is_cut else None)


def _parts(event: Json) -> list[Json]:
    contents = (candidate.get("content", {}) for candidate in event.get("candidates", ()))
    return [part for content in contents for part in content.get("parts", ())]


def _name(part: Json, camel: str, snake: str) -> str:
    """The service takes a name in either form."""
    return snake if snake in part else camel


def _read(part: Json) -> Iterator[Block]:
    """A part's signature is a block of its own, so that one can go without the other."""
    name = _name(part, "thoughtSignature", "thought_signature")
    bare = {field: value for field, value in part.items() if field != name}
    if use := part.get(_name(part, "functionCall", "function_call")):
        yield Block("call", json.dumps(use.get("args", {})), bare, use.get("id", ""), use["name"])
    elif result := part.get(_name(part, "functionResponse", "function_response")):
        yield Block("result", _result_text(result), bare, result.get("id", ""), result["name"])
    elif name in part and (part.get("thought") or not part.get("text", "").strip()):
        yield Block("signature" if "text" in part or not bare else "other", raw=part)
        return
    elif part.get("thought"):
        yield Block("thought", raw=bare)
    else:
        yield Block("text" if "text" in part else "other", part.get("text", ""), bare)
    if name in part:
        yield Block("signature", raw={name: part[name]}, id=OF_THE_LAST)


def _signed(blocks: list[Block]) -> list[Json]:
    parts: list[Json] = []
    for block in blocks:
        if block.id == OF_THE_LAST:
            parts[-1] = parts[-1] | block.raw
        elif part := _write(block):
            parts.append(part)
    return parts


def _result_text(result: Json) -> str:
    return json.dumps(result.get("response"), ensure_ascii=False)


def _write(block: Block) -> Json:
    named = {"name": block.tool} | ({"id": block.id} if block.id else {})
    if block.kind == "call":
        part = block.raw or TOLD_OF
        name = _name(part, "functionCall", "function_call")
        return part | {name: part[name] | named | {"args": json.loads(block.text)}}
    if block.kind == "result":
        name = _name(block.raw, "functionResponse", "function_response")
        result = block.raw.get(name, {})
        if _result_text(result) != block.text:
            result = {"response": {"result": block.text}}
        return block.raw | {name: result | named}
    return block.raw
