"""Puts what agents say and do into one order, and takes back what their filters remove."""

import math
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

from ..core.events import (
    Event,
    Reasoning,
    Recorded,
    Replace,
    Speaker,
    Text,
    ToolCall,
    ToolResult,
)
from ..window.messages import NOT_RUN, UNFINISHED

MAX_DEPTH = 64


@dataclass(eq=False)
class _Message:
    speaker: str | None
    pieces: list[str] = field(default_factory=list)
    ended: bool = False

    @property
    def text(self) -> str:
        return "".join(self.pieces)


class Reply:
    """Call it on the event loop.

    `key` tells apart messages that may be open at once. One of them streams, and the others
    follow it. Name a `speaker` only if the agent is a team. While it is `held`, nothing goes out.
    """

    def __init__(
        self,
        publish: Callable[[Event], None],
        resumed: Iterable[ToolCall] = (),
        hold: bool = False,
        withheld: Iterable[dict[str, Any]] = (),
    ) -> None:
        self.held = hold
        self.unjudged = False
        """Its filters have not finished, so what it has not sent is not fit for a client."""
        self._publish = publish
        self._resumed = {call.id for call in resumed}
        self._unanswered = set(self._resumed)
        self._unfinished: set[str] = set()
        self._items: list[_Message | ToolCall | ToolResult] = []
        self._withheld: list[ToolCall | ToolResult] = []
        self._latest: dict[Hashable, _Message] = {}
        self._thoughts: list[Reasoning] = []
        self._queue: list[_Message] = []
        self._streaming: _Message | None = None
        self._speaker: str | None = None
        for item in withheld:
            self._restore(item)
        self._is_continued = bool(self._items)
        if self._is_continued:
            self.hold_for_filters()

    def hold_for_filters(self) -> None:
        self.held = self.unjudged = True

    @property
    def has_text(self) -> bool:
        return any(isinstance(item, _Message) and item.text.strip() for item in self._items)

    def say(self, text: str, key: Hashable = None, speaker: str | None = None) -> None:
        """The next piece of a message."""
        if not text:
            return
        message = self._open(key, speaker)
        message.pieces.append(text := encodable(text))
        if message is self._streaming:
            self._send(Text(text))
        else:
            self._advance()

    def end(
        self, text: str | None = None, key: Hashable = None, speaker: str | None = None
    ) -> None:
        """A message is whole, streamed or not. `text` is what the framework has of it."""
        message = self._open(key, speaker)
        if text is not None:
            self.revise(text, key)
        message.ended = True
        self._advance()

    def revise(self, text: str, key: Hashable = None) -> None:
        """A filter has changed the latest message with this key. No text removes it."""
        if not (message := self._latest.get(key)) or (text := encodable(text)) == message.text:
            return
        before, message.pieces = message.text, [text]
        if message is self._streaming and text.startswith(before):
            self._send(Text(text.removeprefix(before)))
        elif message in self._items:
            self._send(Replace("".join(e.text for e in self._events() if isinstance(e, Text))))

    def think(self, text: str) -> None:
        (self._thoughts.append if self.held else self._publish)(Reasoning(encodable(text)))

    def call(self, call: ToolCall) -> None:
        """A repeat of a call that has no result yet is ignored."""
        if call.id not in self._unanswered and call.id not in self._unfinished:
            self._unanswered.add(call.id)
            tool = call.tool.removesuffix(UNFINISHED)
            self._add(ToolCall(call.id, tool, encodable(call.arguments)))
            if tool != call.tool:
                self._unfinished.add(call.id)
                self.result(call.id, NOT_RUN)

    def result(self, call_id: str, text: str) -> None:
        """Ignored unless its call was shown and has no result yet."""
        if call_id in self._unanswered:
            self._unanswered.remove(call_id)
            self._add(ToolResult(call_id, encodable(text)))

    def revise_result(self, call_id: str, text: str) -> None:
        """A filter has changed a result. Only a held one can be taken back."""
        for place, item in enumerate(self._items if self.held else ()):
            if isinstance(item, ToolResult) and item.id == call_id:
                self._items[place] = ToolResult(call_id, encodable(text))

    def revise_call(self, call_id: str, arguments: dict[str, Any]) -> None:
        """The same for a call's arguments."""
        for place, item in enumerate(self._items if self.held else ()):
            if isinstance(item, ToolCall) and item.id == call_id:
                self._items[place] = ToolCall(call_id, item.tool, encodable(arguments))

    def messages(self) -> dict[Hashable, str]:
        """The latest of each key. Those that a pause withheld are here if their key is text."""
        return {key: message.text for key, message in self._latest.items()}

    def results(self) -> dict[str, str]:
        items = [*self._withheld, *self._items]
        return {item.id: item.result for item in items if isinstance(item, ToolResult)}

    def withhold(self) -> list[dict[str, Any]]:
        """Take out all but the calls that have no result, as JSON for the next turn's reply."""
        self._end_all()
        keys = {message: key for key, message in self._latest.items() if isinstance(key, str)}
        taken, left = [], []
        for item in self._items:
            if isinstance(item, _Message):
                taken.append({"text": item.text, "key": keys.get(item), "speaker": item.speaker})
            elif item.id in self._unanswered:
                left.append(item)
            else:
                taken.append(vars(item))
                self._withheld.append(item)
        self._items = list(left)
        return taken

    def close(self) -> str:
        """The agent and its filters have finished. Returns the last answer's text."""
        self._end_all()
        if self._is_continued:  # a result follows its call, which an earlier turn has shown
            self._items.sort(
                key=lambda item: not (isinstance(item, ToolResult) and item.id in self._resumed)
            )
        if self.held:
            # No filter sees reasoning, which may quote what one has removed.
            thoughts = [] if self.unjudged else self._thoughts
            self.held, self.unjudged = False, bool(self._withheld)
            for event in (*thoughts, *self._events()):
                self._publish(event)
        last = self._items[-1] if self._items else None
        return last.text if isinstance(last, _Message) else ""

    def recorded(self) -> list[Recorded]:
        found: list[Recorded] = []
        kept = (event for event in self._events() if not isinstance(event, Speaker))
        for is_text, group in groupby(kept, lambda event: isinstance(event, Text)):
            events = list(group)
            text = "".join(event.text for event in events if isinstance(event, Text))
            found += [Text(text)] if is_text else events
        return found

    def speakers(self) -> list[tuple[str, int]]:
        """Each with the length of the text before it."""
        found, length = [], 0
        for event in self._events():
            if isinstance(event, Speaker):
                found.append((event.name, length))
            elif isinstance(event, Text):
                length += len(event.text)
        return found

    def _events(self) -> Iterable[Recorded | Speaker]:
        speaker = None
        for item in self._items:
            if not isinstance(item, _Message):
                yield item
            elif text := item.text:
                yield from _opening(speaker, item.speaker, text)
                speaker = item.speaker or speaker

    def _restore(self, item: dict[str, Any]) -> None:
        if "text" in item:
            self._items.append(message := _Message(item["speaker"], [item["text"]], ended=True))
            if item["key"] is not None:
                self._latest[item["key"]] = message
        elif "result" in item:
            self._unanswered.discard(item["id"])
            self._items.append(ToolResult(**item))
        else:
            self._items.append(ToolCall(**item))

    def _end_all(self) -> None:
        for message in self._latest.values():
            message.ended = True
        self._advance()

    def _open(self, key: Hashable, speaker: str | None) -> _Message:
        message = self._latest.get(key)
        if message and speaker not in (None, message.speaker):
            message.ended = True
        if not message or message.ended:
            message = self._latest[key] = _Message(speaker)
            self._queue.append(message)
        return message

    def _add(self, event: ToolCall | ToolResult) -> None:
        if plain := self._latest.get(None):
            plain.ended = True
            self._advance()
        self._items.append(event)
        self._send(event)

    def _advance(self) -> None:
        while not self._streaming or self._streaming.ended:
            self._streaming = None
            if not self._queue:
                return
            message = self._queue.pop(0)
            if text := message.text:
                self._streaming = message
                self._items.append(message)
                for event in _opening(self._speaker, message.speaker, text):
                    self._send(event)
                self._speaker = message.speaker or self._speaker

    def _send(self, event: Event) -> None:
        if not self.held:
            self._publish(event)


def results_in(withheld: Iterable[dict[str, Any]]) -> dict[str, str]:
    """By call id, those among what `Reply.withhold` gave."""
    return {item["id"]: item["result"] for item in withheld if "result" in item}


def _opening(before: str | None, speaker: str | None, text: str) -> Iterable[Speaker | Text]:
    if speaker is None or speaker == before:
        return [Text(text)]
    return [Speaker(speaker), Text(f"\n\n{text}" if before else text)]


def encodable(value: Any, depth: int = 0) -> Any:
    """Models can write lone surrogates, NaN and endless nesting, which would not load again."""
    if isinstance(value, str):
        return value if value.isascii() else value.encode(errors="replace").decode()
    if depth > MAX_DEPTH or (isinstance(value, float) and not math.isfinite(value)):
        return None
    if isinstance(value, dict):
        return {encodable(name): encodable(item, depth + 1) for name, item in value.items()}
    return [encodable(item, depth + 1) for item in value] if isinstance(value, list) else value
