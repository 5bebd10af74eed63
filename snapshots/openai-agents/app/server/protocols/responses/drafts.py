"""Holds the text of a model call that may be made again, since a delta cannot be taken back."""

from collections.abc import Iterator

from ...core.events import Event, Progress, Replace, Speaker, Text, ToolCall, ToolResult
from ..revisions import revised


class Drafts:
    def __init__(self, is_tentative: bool) -> None:
        self.held: list[Event] = []
        self._is_tentative = is_tentative
        self._sent = ""

    def settled(self, event: Event) -> list[Event]:
        """The events that can go out now. Each keeps its place, as in a saved turn's replay."""
        if not (self.held or (self._is_tentative and isinstance(event, Text | Replace))):
            return [event]
        self.held.append(event)
        if not isinstance(event, ToolCall | ToolResult | Speaker):
            return []
        events, self.held = self.held, []
        before, messages = self._sent, dict[int, str]()
        first: int | None = None
        for place, each in enumerate(events):
            if isinstance(each, Text):
                first = place if first is None else first
                messages[first] = messages.get(first, "") + each.text
                self._sent += each.text
            elif isinstance(each, Replace):
                self._sent = each.text
            elif not isinstance(each, Progress):
                first = None
        if self._sent == before + "".join(messages.values()) or not self._sent.startswith(before):
            return events
        texts = revised([*messages.values()], self._sent.removeprefix(before))
        return list(_with_texts(events, dict(zip(messages, texts, strict=True)), before))


def _with_texts(events: list[Event], texts: dict[int, str], whole: str) -> Iterator[Event]:
    for place, event in enumerate(events):
        if isinstance(event, Text):
            whole += (text := texts.get(place, ""))
            yield Text(text)
        else:
            yield Replace(whole) if isinstance(event, Replace) and texts else event
