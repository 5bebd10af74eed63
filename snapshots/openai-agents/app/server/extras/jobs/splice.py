"""Joins the events of a turn's new run to those that clients may have got from an earlier one.

The new run says everything again, in other pieces. What was sent is left out, and text that it
does not say again, as of a model call that was cut off, is taken back.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count

from ...core.events import Event, Progress, Reasoning, Replace, Speaker, Text, ToolCall, ToolResult
from ...sessions.formats import Record
from ...turns import shapes
from ...turns.feed import Feed

Mark = ToolCall | ToolResult | Speaker


class Splice:
    def __init__(self, sent: Sequence[Event]) -> None:
        self._ahead = {n: event for n, event in enumerate(sent) if isinstance(event, Mark)}
        """By position, those that the new run has yet to reach."""
        self._thought = "".join(event.text for event in sent if isinstance(event, Reasoning))
        self._shown = self._said = ""
        """The text that clients have and the new run's, until it has caught up."""
        for event in sent:
            self._shown = _after(self._shown, event)
        self._is_level = False
        self._ids: dict[str, str] = {}
        """Some frameworks make up call ids, anew in each run."""
        self._places: list[int] = []
        """For each call and result of the new run, where it stands in what clients get."""
        self._later = count(len(sent))

    def passed(self, event: Event) -> list[Event]:
        """What clients get for the new run's next event."""
        if isinstance(event, Progress):
            return [replace(event, id=self._ids.get(event.id, event.id))]
        if isinstance(event, Reasoning):
            known = _agreeing(self._thought, event.text)
            self._thought = self._thought[known:] if known == len(event.text) else ""
            return [Reasoning(event.text[known:])] if known < len(event.text) else []
        if isinstance(event, Mark):
            return self._mark(event)
        if self._is_level:
            return [event]
        self._said = _after(self._said, event)
        may_catch_up = isinstance(event, Text) and self._shown.startswith(self._said)
        return [] if self._ahead or may_catch_up else self._mend()

    def finish(self, feed: Feed, record: Record) -> None:
        """Makes the record's positions those of the feed."""
        feed.add(*self._mend())
        for position, event in self._ahead.items():
            if not isinstance(event, Speaker):  # the new code never got to it
                feed.events[position] = Progress(event.id, "")
        calls = (event for event in record.events if not isinstance(event, Text))
        by_place = dict(zip(self._places, calls, strict=True))
        ordered = (by_place[place] for place in sorted(by_place))
        record.events = [it if isinstance(it, Text) else next(ordered) for it in record.events]
        record.shape = shapes.shape_of(feed.events)

    def _mark(self, event: Mark) -> list[Event]:
        if isinstance(event, ToolResult):
            event = replace(event, id=self._ids.get(event.id, event.id))
        found = self._find(event)
        if not isinstance(event, Speaker):
            self._places.append(next(self._later) if found is None else found)
        if found is None:
            return [*self._mend(), event]
        if isinstance(sent := self._ahead.pop(found), ToolCall) and isinstance(event, ToolCall):
            self._ids[event.id] = sent.id
        return []

    def _find(self, event: Mark) -> int | None:
        alike = [(n, sent) for n, sent in self._ahead.items() if sent.type == event.type]
        found = [n for n, sent in alike if _name(sent) == _name(event)]
        if isinstance(event, ToolCall):
            found += [n for n, sent in alike if sent == replace(event, id=_name(sent))]
        return found[0] if found else None

    def _mend(self) -> list[Event]:
        """Brings the clients' text to the new run's."""
        if self._is_level:
            return []
        kept = self._said[: _agreeing(self._shown, self._said)]
        events: list[Event] = [] if kept == self._shown else [Replace(kept)]
        events += [Text(rest)] if (rest := self._said[len(kept) :]) else []
        self._shown, self._is_level = self._said, not self._ahead
        return events


def _agreeing(one: str, other: str) -> int:
    """The length of the start that they share."""
    differing = (n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))


def _after(text: str, event: Event) -> str:
    if isinstance(event, Text):
        return text + event.text
    return event.text if isinstance(event, Replace) else text


def _name(mark: Mark) -> str:
    return mark.name if isinstance(mark, Speaker) else mark.id
