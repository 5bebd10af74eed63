"""What goes into a turn and what happens in it, in terms of no framework or protocol."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, Self

from .files import File


@dataclass(frozen=True)
class Text:
    text: str
    type: Literal["text"] = "text"


@dataclass(frozen=True)
class ToolCall:
    id: str
    tool: str
    arguments: dict[str, Any]
    type: Literal["tool_call"] = "tool_call"


@dataclass(frozen=True, kw_only=True)
class ReviewedCall(ToolCall):
    """One that needs the approval of someone with a role."""

    role: str
    decided_by: str | None = None
    approved: bool = False


@dataclass(frozen=True)
class ToolResult:
    id: str
    result: str
    type: Literal["tool_result"] = "tool_result"


@dataclass(frozen=True)
class Speaker:
    """The text that follows is this member of a team's."""

    name: str
    type: Literal["speaker"] = "speaker"


@dataclass(frozen=True)
class Replace:
    """All the reply's text so far, after a filter changed some that had been sent."""

    text: str
    type: Literal["replace"] = "replace"


@dataclass(frozen=True)
class Reasoning:
    text: str
    type: Literal["reasoning"] = "reasoning"


@dataclass(frozen=True)
class Progress:
    id: str
    """Its call's."""
    message: str
    type: Literal["progress"] = "progress"


Recorded = Text | ToolCall | ToolResult
"""The events that a transcript keeps."""
Event = Recorded | Speaker | Replace | Reasoning | Progress
"""A reader passes over the kinds that it does not show."""
Part = Text | File
Finish = Literal["stop", "length", "content_filter", "refusal"]


@dataclass(frozen=True)
class Prompt:
    parts: Sequence[Part]
    input: dict[str, Any] | None = None
    """For a graph or workflow that takes no messages. The text is then this, as JSON."""

    @classmethod
    def of(cls, said: str | dict[str, Any], files: Sequence[File] = ()) -> Self:
        if isinstance(said, dict):
            return cls([Text(json.dumps(said, ensure_ascii=False)), *files], said)
        return cls([Text(said), *files] if said.strip() or not files else files)

    @cached_property
    def text(self) -> str:
        """What the framework gets."""
        return "\n\n".join(part.text for part in self.parts)

    @property
    def typed(self) -> str:
        return "\n\n".join(part.text for part in self.parts if isinstance(part, Text))

    @property
    def files(self) -> list[File]:
        return [part for part in self.parts if isinstance(part, File)]


@dataclass(frozen=True)
class Decision:
    """What a person says to a call that waits for approval, or to a question."""

    approved: bool
    arguments: dict[str, Any] | None = None
    reason: str | None = None
    answer: Any = None
    by: str | None = None
    """With `role`: who decided a call that needs one. Only the server sets these two."""
    role: str | None = None

    @property
    def value(self) -> Any:
        """What the code that asked a question gets back."""
        return self.approved if self.answer is None else self.answer


@dataclass(frozen=True)
class Answers:
    """Resumes a paused turn."""

    decisions: Mapping[str, Decision] = field(default_factory=dict)
    """By approval id in a request, and by call id once an adapter has them."""
    results: Mapping[str, str] = field(default_factory=dict)
    """Of the calls that the client ran, by call id."""

    def __contains__(self, call_id: object) -> bool:
        return call_id in self.decisions or call_id in self.results


@dataclass
class Usage:
    input_tokens: int = 0
    output_tokens: int = 0
    cached_input_tokens: int = 0
    """Among `input_tokens`, as `reasoning_tokens` are among `output_tokens`."""
    reasoning_tokens: int = 0

    def add(self, more: Self) -> None:
        for name, count in vars(more).items():
            vars(self)[name] += count


@dataclass(frozen=True)
class TextMessage:
    role: Literal["user", "assistant"]
    content: str
