"""The positions of a saved turn's events, for readers that had got part of the way.

In a shape, a number above 0 is that many characters of text, 0 is the next call or result, and a
name is a speaker. A negative number counts events that are not kept. If a filter changed the
text, none of its pieces is, and an empty name at the end stands for all of it.
"""

from collections.abc import Iterator, Sequence

from ..core.events import Event, Replace, Speaker, Text, ToolCall, ToolResult
from ..sessions.formats import Record


def shape_of(events: Sequence[Event]) -> list[int | str]:
    revised = any(isinstance(event, Replace) for event in events)  # what went out must not be kept
    shape: list[int | str] = []
    for event in events:
        if isinstance(event, ToolCall | ToolResult):
            shape.append(0)
        elif isinstance(event, Text | Speaker) and not revised:
            shape.append(len(event.text) if isinstance(event, Text) else event.name)
        elif shape and isinstance(shape[-1], int) and shape[-1] < 0:
            shape[-1] -= 1
        else:
            shape.append(-1)
    return [*shape, ""] if revised else shape


def numbered(record: Record) -> Iterator[tuple[int, Event]]:
    if not record.shape:
        yield from enumerate(record.events)
        return
    text, position, start = record.text, 0, 0
    tools = (event for event in record.events if not isinstance(event, Text))
    for piece in record.shape:
        if isinstance(piece, str):
            yield position, Speaker(piece) if piece else Replace(text)
        elif piece < 0:
            position -= piece + 1
        else:
            yield position, Text(text[start : start + piece]) if piece else next(tools)
            start += piece
        position += 1
