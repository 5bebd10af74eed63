"""One agent's conversation, to and from JSON values."""

import json
from base64 import b64decode, b64encode
from typing import Any
from uuid import uuid4

from strands import Agent, Snapshot
from strands.types.content import Message

from ..contract import Run
from .members import archive_of

PROMPT = "prompt-"  # Strands writes user messages too, so a turn's start is known by its id
SCHEMA_VERSION = "1.0"


def message(role: Any, text: str) -> Message:
    return mark({"role": role, "content": [{"text": text}], "tracking_id": uuid4().hex})


def mark(item: Message) -> Message:
    if _is_from_user(item):
        item["tracking_id"] = PROMPT + item["tracking_id"]
    return item


def windowed(messages: list[Message], run: Run) -> list[Message]:
    return run.window(messages, is_prompt)


def last_exchange(messages: list[Message]) -> list[Message]:
    return messages[max((n for n, item in enumerate(messages) if is_prompt(item)), default=0) :]


async def load(agent: Agent, saved: dict[str, Any], run: Run) -> None:
    saved = unpack(saved)
    messages, entries = saved.pop("messages"), saved.pop("archive", {})
    manager = type(agent.conversation_manager).__name__
    if saved["conversation_manager_state"]["__name__"] != manager:  # the owner changed it
        del saved["conversation_manager_state"]
    _forget_managers(saved)
    agent.load_snapshot(Snapshot("agent", SCHEMA_VERSION, saved, {}))
    marked = any(map(is_prompt, messages))  # a helper's prompts come from its parent
    kept = run.window(messages, is_prompt if marked else _is_from_user)
    # What build_agent() put in `messages` stays ahead of the window.
    agent.messages = kept if len(kept) == len(messages) else agent.messages + kept
    if archive := archive_of(agent):
        await archive.load_snapshot(entries)


async def dump(agent: Agent) -> Any:
    saved = agent.take_snapshot(preset="session", exclude=["messages"]).data
    saved["model_state"].pop("response_id", None)
    saved["messages"] = agent.messages
    if archive := archive_of(agent):
        saved["archive"] = _reachable(await archive.take_snapshot(), agent.messages)
    return pack(saved)


def _forget_managers(saved: dict[str, Any]) -> None:
    """A paused helper would never resume if the owner had changed its conversation manager."""
    for turn in saved["interrupt_state"]["context"].get("sub_agent_interrupted_turns", {}).values():
        if turn["scope"] == "agent":
            turn["data"].pop("conversation_manager_state", None)
            _forget_managers(turn["data"])


def is_prompt(item: Message) -> bool:
    return item["role"] == "user" and item.get("tracking_id", "").startswith(PROMPT)


def _is_from_user(item: Message) -> bool:
    return item["role"] == "user" and not any("toolResult" in block for block in item["content"])


def _reachable(entries: dict[str, Any], messages: Any) -> dict[str, Any]:
    """Archived blocks go when the last message that names them has left the window."""
    kept: dict[str, Any] = {}
    found = messages
    while found:
        text = json.dumps(found, default=lambda _: None)
        found = {k: v for k, v in entries.items() if k not in kept and k.rpartition("_")[0] in text}
        kept |= found
    return kept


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
