"""A reply's facts in no provider's format, and what a format must do."""

import re
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol

from ..core.events import Finish, Usage
from ..window.messages import Block, Format, Json

AFTER_RESULTS = "[The tools have answered.]"
"""Said for the model, where the user may not speak straight after a tool."""


@dataclass
class Call:
    id: str = ""
    tool: str = ""
    arguments: str = ""
    parsed: bool = False
    """The provider sent an object, which looks whole even if the model did not finish it."""
    blanked: bool = False
    dropped: bool = False

    def fragment(self, given: str) -> str:
        """What a framework gets in place of the next piece of the arguments."""
        if not self.blanked:
            return given
        given, self.arguments = self.arguments, ""
        return given


@dataclass
class Answer:
    """What a reply has said so far."""

    spoke: bool = False
    calls: dict[Hashable, Call] = field(default_factory=dict)
    finish: Finish | None = None
    prompt_blocked: bool = False
    refused: bool = False
    """The model declined in words, which unlike a filtered reply may stay in the history."""
    paused: bool = False
    """The provider will go on if it is sent what it has said, as some frameworks do."""
    reasoning: Json = field(default_factory=dict)
    """What it wants back with this reply. The wire gets it again as a thought's text, in JSON."""
    said: list[str] = field(default_factory=list)
    thoughts: list[str] = field(default_factory=list)
    """Not yet shown."""
    usage: Usage = field(default_factory=Usage)
    error: str | None = None

    def hear(self, text: str | None) -> None:
        if text:
            self.said.append(text)
            self.spoke = self.spoke or not text.isspace()

    def think(self, text: object) -> None:
        if text and isinstance(text, str):
            self.thoughts.append(text)

    def call(self, key: Hashable) -> Call:
        return self.calls.setdefault(key, Call())

    @property
    def filtered(self) -> bool:
        return self.finish in ("content_filter", "refusal")

    @property
    def has_calls(self) -> bool:
        return any(not call.dropped for call in self.calls.values())


class Framing(Protocol):
    """Splits a response's bytes into events."""

    def split(self, data: bytearray, ended: bool) -> Iterator[tuple[bytes, Json | None]]:
        """Take the whole frames off the front of `data`, each with its event if it has one."""

    def join(self, event: Json) -> bytes: ...


class Wire(Format, Protocol):
    """One provider's format. It only translates."""

    path: ClassVar[re.Pattern[str]]
    heartbeat: ClassVar[Json | None] = None
    """An event that says nothing, for clients that give up on a stream that stays silent."""
    text_path: ClassVar[Sequence[str | int]] = ()
    """Where an event of a stream has its piece of text. Empty if pieces cannot be joined."""
    dialects: ClassVar[Mapping[str, Callable[[Json], Json]]] = {}
    """By a pattern for a refusal's words: the same request, as a server that says them takes it."""

    def takes(self, body: Json) -> bool:
        """Whether a request to `path` is in this format."""
        return True

    def framing(self, streamed: bool) -> Framing: ...

    def cached(self, body: Json, url: str, key: str) -> Json:
        """The request, asking for its prefix to be cached, unless its owner has seen to that."""
        return body

    def observe(self, event: Json, answer: Answer) -> bool:
        """Note an event, or an unstreamed reply. True if it had to be changed in place."""

    def mend(self, event: Json, answer: Answer) -> list[Json]:
        """What stands for the event, given `answer.calls` as they are now and a usual ending."""


def unknown_block(raw: Json) -> Block:
    """Some frameworks pass on another provider's reasoning in that provider's form."""
    is_thought = re.search("reasoning|thinking", str(raw.get("type", "")))
    return Block("thought" if is_thought else "other", raw=raw)


def text_of(content: Any) -> str:
    """The text of a string, or of a list of parts."""
    if isinstance(content, list):
        return "".join(part.get("text") or "" for part in content)
    return content or ""


def with_text(content: Any, text: str) -> Any:
    """The content as it came, unless its text has been changed."""
    return content if text_of(content) == text else text
