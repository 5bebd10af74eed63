"""What a transcript says of a turn as a whole, beside its messages."""

from typing import Any

from .formats import Record

SPEAKERS = "speakers"
"""In a record's notes: each name, and how many characters of the text came before it."""
TENTATIVE = "tentative"
"""In a record's notes: its model calls could be cut off and made again, with other words."""


def outline(record: Record) -> dict[str, Any]:
    output = record.output
    is_said = isinstance(output, str) and output in record.text
    return {
        "turn": record.turn,
        "parent": record.parent,
        "finish_reason": record.finish_reason,
        "output": None if is_said else output,
        "speakers": [{"name": name, "at": at} for name, at in record.notes.get(SPEAKERS, ())],
    }
