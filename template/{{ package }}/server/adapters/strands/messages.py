"""Reads and writes Strands' messages."""

from base64 import b64decode, b64encode
from typing import Any
from uuid import uuid4

from strands.types.content import Message

from ...core.events import ToolCall
from ..tool_calls import as_call, result_text

PROMPT = "prompt-"  # Strands writes user messages too, so a turn's start is known by its id


def message(role: Any, text: str) -> Message:
    return mark({"role": role, "content": [{"text": text}], "tracking_id": uuid4().hex})


def mark(item: Message) -> Message:
    if is_from_user(item):
        item["tracking_id"] = PROMPT + item["tracking_id"]
    return item


def is_prompt(item: Message) -> bool:
    return item["role"] == "user" and item.get("tracking_id", "").startswith(PROMPT)


def is_from_user(item: Message) -> bool:
    return item["role"] == "user" and not any("toolResult" in block for block in item["content"])


def last_exchange(messages: list[Message]) -> list[Message]:
    return messages[max((n for n, item in enumerate(messages) if is_prompt(item)), default=0) :]


def text_of(message: Any) -> str:
    blocks = (b.get("citationsContent", {}).get("content", [b]) for b in message["content"])
    return "".join(part.get("text", "") for parts in blocks for part in parts)


def uses_in(message: Any) -> list[Any]:
    return [block["toolUse"] for block in message["content"] if "toolUse" in block]


def call_of(use: Any) -> ToolCall:
    return as_call(use["toolUseId"], use["name"], use["input"])


def result_of(result: Any) -> tuple[str, str]:
    parts = [part.get("text", part.get("json", f"[{min(part)}]")) for part in result["content"]]
    return result["toolUseId"], "\n".join(map(result_text, parts))


def result(call_id: str, text: str, status: Any = "success") -> Any:
    return {"toolUseId": call_id, "status": status, "content": [{"text": text}]}


def order_results(messages: list[Any]) -> None:
    """A pause leaves results in the order they finished, but Gemini pairs them by position."""
    if len(messages) > 1 and all("toolResult" in block for block in messages[-1]["content"]):
        order = {use["toolUseId"]: index for index, use in enumerate(uses_in(messages[-2]))}
        messages[-1]["content"].sort(key=lambda b: order.get(b["toolResult"]["toolUseId"], 0))


def pack(value: Any) -> Any:
    """Unlike Strands' own encoding, this cannot mistake a tool's arguments for bytes."""
    if isinstance(value, dict):
        if "$bytes" in value or "$items" in value:
            return {"$items": [[key, pack(item)] for key, item in value.items()]}
        return {key: item if type(item) is str else pack(item) for key, item in value.items()}
    if isinstance(value, list):
        return [pack(item) for item in value]
    return {"$bytes": b64encode(value).decode()} if isinstance(value, bytes) else value


def unpack(value: Any) -> Any:
    if isinstance(value, dict):
        if "$bytes" in value:
            return b64decode(value["$bytes"])
        items = value.get("$items", value.items())
        return {key: item if type(item) is str else unpack(item) for key, item in items}
    return [unpack(item) for item in value] if isinstance(value, list) else value
