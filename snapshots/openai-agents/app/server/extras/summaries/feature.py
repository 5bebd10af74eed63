"""Finds the turns that the model no longer gets and that are not yet in its summary."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from ...providers.exchange import Exchange
from ...sessions import transcript
from ...sessions.formats import Record
from ...sessions.views import HeldSession
from ...turns.values import Feature, Prepared
from ...web.server import Server
from .exchange import Summarising

LONGEST_RESULT = 2000


class SummariesFeature(Feature):
    def __init__(self, server: Server) -> None:
        pass

    async def prepare(self, session: HeldSession, prepared: Prepared) -> Prepared:
        window, record = prepared.window, prepared.turn.record
        # A resumed turn keeps the prefix that its first calls had.
        if window.unseen <= window.summarised or record.prompt is None:
            return prepared
        turns = _turns([*await session.conversation(record.parent), record])
        if session.warnings:  # the window still counts the turns that have expired
            turns[:0] = [""] * (window.left + len(window.turns) - len(turns))
        exchange = partial(Summarising, turns[: window.unseen], prepared.exchange or Exchange)
        return replace(prepared, exchange=exchange)


def _turns(records: list[Record]) -> list[str]:
    """The text of each prompt and all that followed it. One that was filtered has none."""
    turns: list[list[str]] = []
    for record in records:
        for message in transcript.messages(record):
            turns += [[]] if message["role"] == "user" or not turns else []
            turns[-1] += _lines(message)
        if record.finish_reason in ("content_filter", "refusal"):
            turns[-1] = []
    return ["\n".join(lines) for lines in turns]


def _lines(message: dict[str, Any]) -> Iterator[str]:
    role, text = message["role"], message["content"]
    if text:
        yield f"{role}: {text[:LONGEST_RESULT] if role == 'tool' else text}"
    for file in message.get("files", ()):
        yield f"{role} attached {file['name']}"
    for call in message.get("tool_calls", ()):
        yield f"{role} called {call['tool']} with {call['arguments']}"[:LONGEST_RESULT]
