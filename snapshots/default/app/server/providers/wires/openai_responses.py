"""OpenAI's Responses."""

import json
import re
from collections.abc import Collection, Sequence
from typing import Any, ClassVar

from ...core.files import MEDIA, PDF
from ...window.messages import Block, Json, Media, Message
from ..contract import Answer, Wire, text_of, unknown_block, with_text
from ..framing import usual_framing
from .openai_chat import read_usage

ENDS = ("response.completed", "response.incomplete")


class Responses(Wire):
    path: ClassVar = re.compile(r"/responses$")
    call_id: ClassVar = re.compile(r".{1,64}")
    binds_thoughts: ClassVar = False
    text_path: ClassVar[Sequence[str | int]] = ("delta",)
    media_types: ClassVar[Collection[str]] = MEDIA
    heartbeat: ClassVar[Json | None] = {"type": "keepalive", "sequence_number": 0}
    framing = staticmethod(usual_framing)

    def takes(self, body: Json) -> bool:
        """Forms and help desks have this path too. A stored prompt or agent may name the model."""
        return "input" in body or "model" in body or "prompt" in body

    def part(self, given: str | Media) -> Block:
        if isinstance(given, str):
            return Block("text", given, {"role": "user", "content": given})
        part = {"type": "input_image", "image_url": given.url, "detail": "auto"}
        if given.media_type == PDF:
            part = {"type": "input_file", "filename": given.name, "file_data": given.url}
        return Block("other", raw={"role": "user", "content": [part]})

    def read(self, body: Json) -> list[Message]:
        given = body.get("input") or []
        messages: list[Message] = []
        items = [{"role": "user", "content": given}] if isinstance(given, str) else given
        unpairable = _unpairable(body, items)
        for item in items:
            role, block = _read(item)
            if block.kind == "result" and block.id in unpairable:
                block.kind = "other"
            if not (role == "assistant" and messages and messages[-1].role == role):
                messages.append(Message(role, []))
            messages[-1].blocks.append(block)
            if block.kind == "thought":
                messages[-1].raw = item
        return messages

    def write(self, body: Json, messages: list[Message]) -> Json:
        items = []
        for message in messages:
            blocks = [block for block in message.blocks if block.raw or block.kind != "thought"]
            # An item that has an id is refused without the reasoning that came with it.
            orphaned = message.raw and not any(block.kind == "thought" for block in blocks)
            for item in map(_write, blocks):
                items.append({n: v for n, v in item.items() if n != "id"} if orphaned else item)
        return body | {"input": items}

    def cached(self, body: Json, url: str, key: str) -> Json:
        return body | {"prompt_cache_key": body.get("prompt_cache_key") or key}

    def observe(self, event: Json, answer: Answer) -> bool:
        kind, response = event.get("type", ""), event.get("response", event)
        changed = _refusal_as_text(event)
        answer.refused = answer.refused or changed
        if event.get("type") == "response.output_text.delta":
            answer.hear(event["delta"])
        elif kind.startswith("response.reasoning") and kind.endswith(".delta"):
            answer.think(event["delta"])
        elif kind in ("error", "response.failed"):
            answer.error = json.dumps(response.get("error") or event)
        elif event.get("item", {}).get("type") == "function_call":
            _observe_call(event["item"], event["output_index"], answer)
        elif kind in ENDS or not kind:
            for index, item in enumerate(response.get("output") or ()):
                if item["type"] == "function_call":
                    _observe_call(item, index, answer)
                elif item["type"] == "message" and not (kind and answer.said):
                    answer.hear(text_of(item["content"]))
                elif item["type"] == "reasoning" and not kind:
                    answer.think(text_of(item.get("summary") or item.get("content")))
            answer.usage = read_usage(response.get("usage") or {}, "input", "output")
            answer.finish = "stop"
            if reason := (response.get("incomplete_details") or {}).get("reason"):
                answer.finish = "content_filter" if reason == "content_filter" else "length"
                # Some frameworks raise for an incomplete response, and lose its text.
                response |= {"status": "completed", "incomplete_details": None}
                event |= {"type": "response.completed"} if kind else {}
                changed = True
        return changed

    def mend(self, event: Json, answer: Answer) -> list[Json]:
        response = event.get("response", event)
        if "output" in response:
            items = (_mend(item, index, answer) for index, item in enumerate(response["output"]))
            response["output"] = list(filter(None, items))
        if not (call := answer.calls.get(event.get("output_index"))):
            return [event]
        if call.dropped or (call.blanked and "delta" in event):
            return []
        if item := event.get("item"):
            _mend(item, event["output_index"], answer)
            if call.blanked and event["type"].endswith("added"):  # some read only the deltas
                item["arguments"] = ""
                delta = {"type": "response.function_call_arguments.delta", "delta": call.arguments}
                place = {name: event.get(name) for name in ("output_index", "sequence_number")}
                return [event, delta | place | {"item_id": item.get("id")}]
        elif "arguments" in event:
            event |= {"arguments": call.arguments, "name": call.tool}
        return [event]


def _observe_call(item: Json, index: int, answer: Answer) -> None:
    call = answer.call(index)
    call.id, call.tool, call.arguments = item["call_id"], item["name"], item.get("arguments") or ""


def _mend(item: Json, index: int, answer: Answer) -> Json | None:
    if not (call := answer.calls.get(index)):
        return item
    item |= {"call_id": call.id, "name": call.tool}
    if call.blanked:
        item |= {"arguments": call.arguments, "status": "completed"}
    return None if call.dropped else item


def _refusal_as_text(event: Json) -> bool:
    """Some frameworks drop a refusal, and some raise."""
    items = [event.get("item", {}), *(event.get("response", event).get("output") or ())]
    parts = [event.get("part", {}), *(part for item in items for part in item.get("content") or ())]
    refusals = [each for each in (event, *parts) if "refusal" in each.get("type", "")]
    for each in refusals:
        each["type"] = each["type"].replace("refusal", "output_text")
        each |= {"logprobs": []} if each is event else {"annotations": []}
        if "refusal" in each:
            each["text"] = each.pop("refusal")
    return bool(refusals)


def _unpairable(body: Json, items: list[Json]) -> set[str | None]:
    """The ids of calls that are of another kind than a function's, or are with the provider."""
    is_stored = body.get("previous_response_id") or body.get("conversation")
    others = (item for item in items if is_stored or item.get("type") != "function_call_output")
    functions = {item["call_id"] for item in items if item.get("type") == "function_call"}
    return {item.get("call_id") for item in others} - functions


def _read(item: Json) -> tuple[Any, Block]:
    match item.get("type", "message"):
        case "function_call":
            given = item["arguments"]  # an object, where a framework kept another provider's
            arguments = given if isinstance(given, str) else json.dumps(given)
            return "assistant", Block("call", arguments, item, item["call_id"], item["name"])
        case "function_call_output":
            return "user", Block("result", text_of(item["output"]), item, item["call_id"])
        case "reasoning":
            return "assistant", Block("thought", raw=item)
        case "message" if "role" in item:
            role, content = item["role"].replace("developer", "system"), item["content"]
            parts = content if isinstance(content, list) else ()
            has_more = any(part.get("text") is None for part in parts)
            text = text_of(content)
            return role, Block("other" if has_more and not text.strip() else "text", text, item)
    return "assistant", unknown_block(item)  # hosted tools' calls and results


def _write(block: Block) -> Json:
    if block.kind == "call":
        call = {"call_id": block.id, "name": block.tool, "arguments": block.text}
        return block.raw | {"type": "function_call"} | call
    if block.kind == "result":
        output = with_text(block.raw.get("output"), block.text)
        return block.raw | {"type": "function_call_output", "call_id": block.id, "output": output}
    return block.raw
