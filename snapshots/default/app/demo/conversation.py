"""What a script is asked and what it answers, in no provider's format."""

import json
import re
import secrets
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal

from starlette.requests import Request
from starlette.responses import Response


@dataclass
class Call:
    tool: str
    arguments: dict[str, Any] = field(default_factory=dict)
    id: str = field(default_factory=lambda: f"call_{secrets.token_hex(6)}")


@dataclass
class Message:
    role: Literal["system", "user", "assistant", "tool"]
    text: str = ""
    calls: list[Call] = field(default_factory=list)
    call_id: str | None = None
    signature: str | None = None
    """Opaque reasoning that the provider wants back unchanged."""
    thinks: bool = False
    """An answer begins with THOUGHT."""


@dataclass
class Tool:
    description: str | None
    schema: dict[str, Any] | None


@dataclass
class Form:
    """What a request demands of its answer."""

    tools: dict[str, Tool] = field(default_factory=dict)
    forced: list[str] | None = None
    """One of these tools must be called. If it is empty, any will do."""
    schema: dict[str, Any] | None = None
    """That of its text, which is then JSON."""
    is_bare: bool = False
    """The text is one of an enum's values, with no quotes."""


@dataclass
class Question:
    messages: list[Message]
    tools: list[str]
    body: dict[str, Any]
    wire: str = ""
    """The module in `wires` whose format the body has."""
    form: Form = field(default_factory=Form)

    def texts(self, role: str) -> list[str]:
        return [message.text for message in self.messages if message.role == role and message.text]


class RefusalError(Exception):
    """Raise this in a script to answer with the provider's HTTP error."""

    def __init__(self, status: int, message: str, code: str | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.message = message
        self.code = code


class RawReply(Exception):
    """Raise this in a script to write the HTTP response yourself."""

    def __init__(self, write: Callable[[Request], Response]) -> None:
        self.write = write


Script = Callable[[Question], Awaitable[Message]]
THOUGHT = "Let me think.\n"
INPUT_TOKENS, OUTPUT_TOKENS = 10, 5  # reported for every call


def parsed(arguments: str) -> Any:
    """A call's arguments. Text that is not JSON stays text, for the script to judge."""
    with suppress(ValueError):
        return json.loads(arguments)
    return arguments


def pieces(text: str) -> list[str]:
    """A text as streamed deltas."""
    return re.findall(r"\S+\s*|\s+", text)


def sse(data: Any, event: str | None = None) -> str:
    return (f"event: {event}\n" if event else "") + f"data: {json.dumps(data)}\n\n"
