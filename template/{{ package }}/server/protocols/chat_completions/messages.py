"""Sorts a request's messages into instructions, the moves so far, and the new move."""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby

from ...core.errors import ApiError
from ...core.events import Prompt, TextMessage
from ...core.files import File, unsupported
from ...sessions.formats import digest
from ...turns.reading import Reader
from ..attachments import as_text, read_ahead
from .schemas import CreateCompletion, Message, Part

UNSEEN = "These messages came before the next one:\n\n{}\n\nThe next message:\n\n"
AS_JSON = "Answer with one JSON object and nothing else."


@dataclass(frozen=True)
class Move:
    """All that one side said before the other spoke."""

    by_agent: bool
    messages: Sequence[Message]

    @property
    def key(self) -> str:
        """What tells it from another move. That is all that is compared of a replay."""
        texts = (_text(message) for message in self.messages)
        calls = (call.id for message in self.messages for call in message.tool_calls or ())
        files = (digest(_source(part)) for each in self.messages for part in _file_parts(each))
        return "".join((*texts, *calls, *files))

    @property
    def results(self) -> dict[str, str]:
        """Empty unless the move holds nothing else."""
        if any(message.role != "tool" for message in self.messages):
            return {}
        return {message.tool_call_id or "": _flattened(message) for message in self.messages}

    def as_history(self, files: list[File] | None = None) -> TextMessage:
        """The user's images and PDFs are added to `files`."""
        kept = None if self.by_agent else files
        text = "\n\n".join(_labelled(each, _flattened(each, kept)) for each in self.messages)
        return TextMessage("assistant" if self.by_agent else "user", text)

    def prompt(self, unseen: Sequence["Move"] = ()) -> Prompt:
        # A client keeps a message that failed, and its user may have typed it again.
        texts = dict.fromkeys(_labelled(message, _text(message)) for message in self.messages)
        files = [part.as_file() for message in self.messages for part in _file_parts(message)]
        before = UNSEEN.format(quoted(unseen)) if unseen else ""
        return Prompt.of(before + "\n\n".join(filter(None, texts)), files)


async def read_files(body: CreateCompletion, reader: Reader) -> None:
    await read_ahead([part for each in body.messages for part in _file_parts(each)], _given, reader)


def moves(messages: Sequence[Message]) -> list[Move]:
    """They begin and end with the client's. A greeting before its first is no part of a turn."""
    said = [
        message
        for message in messages
        if message.role == "tool"
        or message.tool_calls
        or (
            message.role in ("user", "assistant")
            and (_text(message).strip() or _file_parts(message))
        )
    ]
    found = [Move(side, list(run)) for side, run in groupby(said, lambda m: m.role == "assistant")]
    if not found or found[-1].by_agent:
        raise ApiError("invalid_request", "messages: end with a user message that is not blank.")
    return found[1:] if found[0].by_agent else found


def readable(message: Message) -> Prompt | None:
    with suppress(ApiError):
        return Move(False, [message]).prompt()
    return None


def instructions(body: CreateCompletion) -> str | None:
    rules = [_flattened(each) for each in body.messages if each.role in ("system", "developer")]
    match body.response_format:
        case {"type": "json_schema", "json_schema": {"schema": schema}}:
            rules.append(f"{AS_JSON} It must fit this JSON Schema: {json.dumps(schema)}")
        case {"type": "json_object" | "json_schema"}:
            rules.append(AS_JSON)
    return "\n\n".join(rules).strip() or None


def quoted(earlier: Iterable[Move]) -> str:
    return "\n\n".join(f"{each.role}: {each.content}" for each in map(Move.as_history, earlier))


def _text(message: Message) -> str:
    if isinstance(message.content, list):
        return "\n".join(filter(None, (part.text or part.refusal for part in message.content)))
    return message.content or ""


def _labelled(message: Message, text: str) -> str:
    """Calls and results that no pause waits for reach the model as text."""
    if message.role == "tool":
        return f"[The result of call {message.tool_call_id}]\n{text}"
    calls = (
        f"[Call {call.id}: {call.function.name} with {call.function.arguments}]"
        for call in message.tool_calls or ()
    )
    return "\n".join(filter(None, (text, *calls)))


def _flattened(message: Message, labelled: list[File] | None = None) -> str:
    texts = [_text(message)]
    for part in _file_parts(message):
        try:
            texts.append(as_text(part.as_file(), labelled))
        except ApiError:
            texts.append(as_text(None))
    return "\n\n".join(filter(None, texts))


def _file_parts(message: Message) -> list[Part]:
    parts = message.content if isinstance(message.content, list) else []
    return [part for part in parts if part.type not in ("text", "refusal")]


def _source(part: Part) -> str:
    image = part.image_url
    url = image if isinstance(image, str | None) else image.url
    return (part.file and part.file.file_data) or url or ""


def _given(part: Part) -> tuple[str, str]:
    name, source = (part.file and part.file.filename) or part.type[:64], _source(part)
    if not (source and (part.file or source[:5].lower() == "data:")):
        raise unsupported(name, "send text, or an image or file as a data: URL. None is fetched")
    return name, source
