"""The text and the files in a message. A part that cannot be used never fails a run."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ag_ui.core import (
    AudioPart,
    DocumentPart,
    FileSource,
    ImagePart,
    Message,
    TextPart,
    VideoPart,
)

from ...conversations import threads
from ...core.errors import ApiError
from ...core.events import TextMessage
from ...core.files import File, unsupported
from ...sessions.formats import Record, digest
from ...sessions.views import Session
from ...turns.reading import Reader
from ...window.messages import Media
from ...window.window import MAX_MEDIA
from ..attachments import NOT_SHOWN, as_text

FilePart = ImagePart | DocumentPart | AudioPart | VideoPart
FOLLOWED_BY = "followedBy"
"""In a loaded message's metadata."""


def upgrade(raw: dict[str, Any]) -> None:
    """Clients from before AG-UI 1.0 send `binary` parts, which its schema no longer has."""
    messages = raw.get("messages")
    for message in messages if isinstance(messages, list) else ():
        if isinstance(message, dict) and isinstance(message.get("content"), list):
            message["content"] = [_upgraded(part) for part in message["content"]]


def _upgraded(part: Any) -> Any:
    if not (isinstance(part, dict) and part.get("type") == "binary"):
        return part
    kind = "data" if part.get("data") else "url" if part.get("url") else "file"
    value = part.get("data") or part.get("url") or part.get("id") or ""
    source = {"type": kind, "value": value, "mimeType": part.get("mimeType") or ""}
    return {"type": "document", "source": source, "metadata": {"filename": part.get("filename")}}


def text_of(message: Message) -> str:
    if isinstance(message.content, list):
        return "\n".join(part.text for part in message.content if isinstance(part, TextPart))
    return message.content if isinstance(message.content, str) else ""


def file_parts(message: Message) -> list[FilePart]:
    parts = message.content if isinstance(message.content, list) else []
    return [part for part in parts if not isinstance(part, TextPart)]


def outline(messages: Sequence[Message]) -> list[threads.Message]:
    found = []
    for index, message in enumerate(messages):
        if message.role == "user":
            text, sources = text_of(message), (part.source.value for part in file_parts(message))
            mark = digest(ascii((message.id, text, *sources)))
            followed_by = (message.metadata or {}).get(FOLLOWED_BY)
            found.append(threads.Message(index, message.id, "user", text, mark, followed_by))
        elif message.role not in ("reasoning", "activity"):
            found.append(threads.Message(index, message.id, message.role))
    return found


async def seed_of(
    messages: Sequence[Message], files: list[File], reader: Reader
) -> tuple[list[TextMessage], list[str]]:
    """An imported history, and the names of the files that it loses. The rest join `files`."""
    seed: list[TextMessage] = []
    lost: list[str] = []
    for message in reversed(messages):  # so that the reader's limits cost the oldest files
        if message.role == "user" or message.role == "assistant":
            kept = files if message.role == "user" else None
            text, names = await flattened(message, kept, reader)
            seed.append(TextMessage(message.role, text))
            lost[:0] = names
    return seed[::-1], lost


def content_of(record: Record) -> str | list[TextPart | FilePart]:
    """A saved prompt. Its files go by id, or the client would send their bytes with every run."""
    parts: list[TextPart | FilePart] = [TextPart(text=record.prompt)] if record.prompt else []
    for file in record.files:
        kind = ImagePart if file.media_type.startswith("image/") else DocumentPart
        source = FileSource(value=file.id, mime_type=file.media_type)
        parts.append(kind(source=source, metadata={"filename": file.name}))
    return parts if record.files else record.prompt or ""


async def files_of(
    messages: Iterable[Message], session: Session, reader: Reader
) -> tuple[list[File], list[str]]:
    """A prompt's files, each once, and why any others are skipped."""
    files: list[File] = []
    problems: list[str] = []
    parts = [part for message in messages for part in file_parts(message)]
    stored = await session.files(part.source.value for part in parts if part.source.type == "file")
    for part in parts:
        try:
            if (file := await _read(part, stored, reader)) in files:
                continue
            if len(files) == MAX_MEDIA:
                raise unsupported(file.name, f"one turn takes {MAX_MEDIA} files")
            files.append(file)
        except ApiError as error:
            problems.append(error.message)
    return files, problems


async def flattened(
    message: Message, labelled: list[File] | None, reader: Reader
) -> tuple[str, list[str]]:
    """All of it as text, and the names of the files that are lost."""
    found = []
    for part in file_parts(message):
        try:
            found.append((_name(part), as_text(await _read(part, {}, reader), labelled)))
        except ApiError:
            found.append((_name(part), NOT_SHOWN))
    texts = filter(None, [text_of(message), *(text for _, text in found)])
    return "\n\n".join(texts), [name for name, text in found if text == NOT_SHOWN]


def _name(part: FilePart) -> str:
    given = part.metadata if isinstance(part.metadata, dict) else {}
    return str(given.get("filename") or given.get("name") or part.type)[:255]


async def _read(part: FilePart, stored: Mapping[str, Media], reader: Reader) -> File:
    name, source = _name(part), part.source
    if source.type == "file" and (media := stored.get(source.value)):
        return await reader.read(name, media.media_type, media.data)
    if source.type != "data" and source.value[:5].lower() != "data:":
        raise unsupported(name, "no address is fetched, so send its bytes or a data: URL")
    return await reader.read(name, source.mime_type, source.value)
