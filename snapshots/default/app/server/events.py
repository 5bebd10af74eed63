"""What happens in a turn, in terms that belong to no framework or protocol."""

from dataclasses import dataclass
from typing import Any, Literal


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


@dataclass(frozen=True)
class ToolResult:
    id: str
    result: str
    type: Literal["tool_result"] = "tool_result"


Event = Text | ToolCall | ToolResult


@dataclass
class Usage:
    input_tokens: int = 0
    output_tokens: int = 0


@dataclass(frozen=True)
class TextMessage:
    role: Literal["user", "assistant"]
    content: str
