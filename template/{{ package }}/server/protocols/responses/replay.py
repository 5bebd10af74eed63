"""A saved turn's events as they first went out, so that a replay has the same numbers and ids.

Reasoning, progress and text that a filter took back are not stored. The turn notes only where they
stood, and empty events hold those places.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby

from ...conversations.responses import facts
from ...core.events import (
    Event,
    Progress,
    Reasoning,
    Replace,
    Speaker,
    Text,
    ToolCall,
    ToolResult,
)
from ...sessions.formats import Record
from ...turns import shapes
from ..revisions import revised

Gap = tuple[int, int, str, int | str]
"""A position, a count and a kind of event, then a text's final length or a speaker's name."""
EMPTY: dict[str, Event] = {
    "text": Text(""),
    "reasoning": Reasoning(""),
    "progress": Progress("", ""),
}


def note_gaps(record: Record, events: Sequence[Event]) -> None:
    if gaps := list(_gaps(events, record)):
        facts(record)["gaps"] = gaps


def restored(record: Record, live: Sequence[Event] = ()) -> list[Event]:
    """`live` are the events that the reader has seen, and give the reasoning its text."""
    places: dict[int, Event] = {
        n: event for n, event in shapes.numbered(record) if not isinstance(event, Replace)
    }
    text, end = record.text, 0
    for position, count, kind, value in facts(record).get("gaps", ()):
        if kind == "speaker":
            places[position] = Speaker(value)
        elif kind == "replace":
            places |= dict.fromkeys(range(position, position + count), Replace(text[:end]))
        else:
            places |= dict.fromkeys(range(position, position + count), EMPTY[kind])
        if kind == "text":
            places[position] = Text(text[end : (end := end + value)])
    places |= {n: event for n, event in enumerate(live) if isinstance(event, Reasoning)}
    events = [places[position] for position in sorted(places)]
    return list(_in_order(events, record)) if facts(record).get("held") else events


def _in_order(events: list[Event], record: Record) -> Iterator[Event]:
    """Text that was held until the turn's end goes back between the calls."""
    yield from (event for event in events if isinstance(event, Reasoning))
    pieces = (event for event in events if isinstance(event, Text | Speaker))
    for event in record.events:
        if not isinstance(event, Text):
            yield event
            continue
        missing = len(event.text)
        while missing > 0:
            yield (piece := next(pieces))
            missing -= len(piece.text) if isinstance(piece, Text) else 0


def _gaps(events: Sequence[Event], record: Record) -> Iterator[Gap]:
    was_filtered = any(isinstance(event, Replace) for event in events)
    lengths = _final_lengths(events, record) if was_filtered else {}
    for kind, group in groupby(enumerate(events), lambda each: each[1].type):
        run = list(group)
        if kind in ("reasoning", "progress") or (was_filtered and kind in ("text", "replace")):
            yield run[0][0], len(run), kind, lengths.get(run[0][0], 0)
        elif was_filtered:
            yield from ((n, 1, kind, event.name) for n, event in run if isinstance(event, Speaker))


def _final_lengths(events: Sequence[Event], record: Record) -> dict[int, int]:
    """Of each message once it was filtered, by the position of its first piece."""
    steps: list[dict[int, str]] = [{}]
    first = None
    for position, event in enumerate(events):
        if isinstance(event, Text):
            first = position if first is None else first
            steps[-1][first] = steps[-1].get(first, "") + event.text
        elif not isinstance(event, Progress | Replace):
            first = None
        if isinstance(event, ToolCall | ToolResult):
            steps.append({})
    finals = [""]
    for kept in record.events:
        if isinstance(kept, Text):
            finals[-1] = kept.text
        else:
            finals.append("")
    return {
        position: len(text)
        for messages, final in zip(steps, finals, strict=True)
        for position, text in zip(messages, revised([*messages.values()], final), strict=True)
    }
