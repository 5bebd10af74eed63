"""The messages that go into a turn: its prompt, a seed, and the window over earlier ones."""

import json
from collections.abc import Iterator
from typing import Any
from uuid import uuid4

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    HumanMessage,
    SystemMessage,
    ToolMessage,
    convert_to_messages,
)
from langgraph.types import Command

from ...core.events import Prompt
from ..contract import Run
from .state import ROOT, TurnSaver

PROMPT = "prompt-"  # nodes write human messages too, so a turn's start is known by its id


def new_messages(run: Run) -> list[BaseMessage]:
    seed = [
        _prompt(m.content) if m.role == "user" else AIMessage(m.content, id=uuid4().hex)
        for m in (run.seed if run.state is None else ())
    ]
    asked = [_prompt(run.input.text)] if isinstance(run.input, Prompt) else []
    return [*run.window(seed, is_prompt), *asked]


def histories(saver: TurnSaver) -> Iterator[tuple[dict[str, Any], str]]:
    """The state and key of each list of messages, in the graph and its subgraphs."""
    for saved in saver.graphs.values():
        values = saved.checkpoint["channel_values"]
        for key, value in values.items():
            if key.endswith("messages") and isinstance(value, list):
                yield values, key


def apply_window(run: Run, saver: TurnSaver, is_chat: bool = True) -> None:
    root = saver.graphs[ROOT].checkpoint["channel_values"]
    if is_chat:
        root["messages"] = convert_to_messages(root["messages"])
    in_window = {m.id for m in run.window(messages_of(root), is_prompt) if is_prompt(m)}
    for values, key in histories(saver):
        messages = values[key]
        if prompts := [index for index, message in enumerate(messages) if is_prompt(message)]:
            # A subgraph that sat out some turns must not bring older ones back.
            start = next((i for i in prompts if messages[i].id in in_window), len(messages))
            start = 0 if start == prompts[0] else start
        else:
            kept = run.window(messages, lambda message: isinstance(message, HumanMessage))
            start = len(messages) - len(kept)
        opening = [m for m in messages[: min(start, 1)] if isinstance(m, SystemMessage)]
        values[key] = [*opening, *messages[start:]]
        if key == "messages":
            _move_summary(values, len(messages) - len(values[key]))


def _move_summary(values: dict[str, Any], dropped: int) -> None:
    """A deep agent notes by position which messages its summary stands for."""
    for event in values.values():
        if isinstance(event, dict) and {"cutoff_index", "summary_message"} <= event.keys():
            for name in event.keys() & {"cutoff_index", "created_at_index"}:
                event[name] = max(0, event[name] - dropped)


def open_calls(messages: list[Any]) -> list[Any]:
    """The calls of the model's last message that have no result yet."""
    answered = set()
    for message in reversed(messages):
        if isinstance(message, AIMessage):
            return [call for call in message.tool_calls if call["id"] not in answered]
        if isinstance(message, ToolMessage):
            answered.add(message.tool_call_id)
    return []


def messages_of(values: dict[str, Any]) -> list[Any]:
    """A helper's state may have none, or something else under that key."""
    return values["messages"] if isinstance(values.get("messages"), list) else []


def exchange_start(messages: list[Any]) -> int:
    """The place of the last prompt. A helper's history has none, and counts whole."""
    return next((i for i in reversed(range(len(messages))) if is_prompt(messages[i])), 0)


def set_arguments(message: AIMessage, call_id: str, arguments: dict[str, Any]) -> None:
    """Some providers' clients send the copy of a call that is in the message's content."""
    for call in message.tool_calls:
        if call["id"] == call_id:
            call["args"] = arguments
    for block in message.content if isinstance(message.content, list) else ():
        if isinstance(block, dict) and call_id in (block.get("id"), block.get("call_id")):
            block |= dict.fromkeys(block.keys() & {"args", "input"}, arguments)
            block |= dict.fromkeys(
                block.keys() & {"arguments", "partial_json"}, json.dumps(arguments)
            )


def messages_in(update: Any) -> Iterator[BaseMessage]:
    if isinstance(update, BaseMessage):
        yield update
    elif isinstance(update, dict):
        yield from messages_in(update.get("messages"))
    elif isinstance(update, Command):
        yield from messages_in(update.update)
    elif isinstance(update, list):
        for item in update:
            yield from messages_in(item)


def unapplied(saver: TurnSaver) -> Iterator[tuple[tuple[str, ...], BaseMessage]]:
    """The namespace and message of what nodes wrote beside one that paused."""
    for name, saved in saver.graphs.items():
        for message in messages_in([value for _, key, value in saved.writes if key == "messages"]):
            yield tuple(filter(None, name.split("|"))), message


def _prompt(text: str) -> HumanMessage:
    return HumanMessage(text, id=PROMPT + uuid4().hex)


def is_prompt(message: Any) -> bool:
    return isinstance(message, HumanMessage) and (message.id or "").startswith(PROMPT)
