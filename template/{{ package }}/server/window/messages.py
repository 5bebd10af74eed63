"""A request's messages, in no provider's format."""

import json
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, Protocol

from pydantic import BaseModel
from pydantic_core import from_json

Json = dict[str, Any]
UNFINISHED = "__unfinished"
"""Ends the name of a call whose arguments were not whole. No tool has that name, so no framework
can run it, or ask anyone to approve it."""
NOT_RUN = (
    "Error: the arguments were not a complete JSON object, so the tool did not run. Call it again."
)

OUTPUT_LIMIT = re.compile(r"max_?(completion|output)?_?tokens", re.I)
OPTIONS = ("inferenceConfig", "generationConfig")  # where Bedrock and Gemini have it


class Media(BaseModel):
    """A file as providers take it, and as it is stored."""

    name: str
    media_type: str
    data: str
    """Base64."""

    @property
    def url(self) -> str:
        return f"data:{self.media_type};base64,{self.data}"


@dataclass(slots=True)
class Block:
    kind: Literal["text", "thought", "signature", "call", "result", "other"]
    text: str = ""
    """Also a result's text, and a call's arguments as JSON."""
    raw: Json = field(default_factory=dict)
    """As the framework wrote it, so that what is not changed goes out as it came."""
    id: str = ""
    tool: str = ""


@dataclass(slots=True)
class Message:
    role: Literal["system", "user", "assistant"]
    """Results are in the user's messages."""
    blocks: list[Block]
    raw: Json = field(default_factory=dict)


class Format(Protocol):
    """How one provider writes them."""

    call_id: ClassVar[re.Pattern[str]]
    binds_thoughts: ClassVar[bool]
    """Whether a thought may be valid only after the very messages that it followed."""
    media_types: ClassVar[Collection[str]]

    def part(self, given: str | Media) -> Block:
        """For a message of the user's."""

    def read(self, body: Json) -> list[Message]: ...

    def write(self, body: Json, messages: list[Message]) -> Json: ...


def as_object(data: str | bytes) -> Json | None:
    try:
        value = from_json(data)
    except (ValueError, TypeError):
        try:  # slower, but it takes the lone surrogates that models write
            value = json.loads(data if isinstance(data, str) else data.decode(errors="replace"))
        except (ValueError, RecursionError):
            return None
    return value if isinstance(value, dict) else None


def merged(messages: list[Message]) -> list[Message]:
    """For providers whose roles must alternate."""
    found: list[Message] = []
    for message in messages:
        if found and found[-1].role == message.role:
            found[-1].blocks += message.blocks
        else:
            found.append(Message(message.role, list(message.blocks), message.raw))
    return found


def output_limit(body: Json) -> int:
    """The request's limit on its reply's tokens, or 0."""
    for options in body, *(body.get(name) or {} for name in OPTIONS):
        for name in filter(OUTPUT_LIMIT.fullmatch, options):
            if isinstance(tokens := options[name], int):
                return tokens
    return 0


def with_output_limit(body: Json, tokens: int) -> Json:
    own = {
        name: min(tokens, body[name])
        for name in body
        if OUTPUT_LIMIT.fullmatch(name) and body[name]
    }
    return body | own | {n: with_output_limit(body[n], tokens) for n in OPTIONS if body.get(n)}
