"""The text and the files in a message. A part that cannot be used never fails a run."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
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
from ...providers import transport
from ...sessions.formats import Record, digest
from ...sessions.views import Session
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


def seed_of(messages: Sequence[Message], files: list[File]) -> tuple[list[TextMessage], list[str]]:
    """An imported history, and the names of the files that it loses. The rest join `files`."""
    seed: list[TextMessage] = []
    lost: list[str] = []
    for message in messages:
        if message.role == "user" or message.role == "assistant":
            text, names = flattened(message, files if message.role == "user" else None)
            seed.append(TextMessage(message.role, text))
            lost += names
    return seed, lost


def content_of(record: Record) -> str | list[TextPart | FilePart]:
    """A saved prompt. Its files go by id, or the client would send their bytes with every run."""
    parts: list[TextPart | FilePart] = [TextPart(text=record.prompt)] if record.prompt else []
    for file in record.files:
        kind = ImagePart if file.media_type.startswith("image/") else DocumentPart
        source = FileSource(value=file.id, mime_type=file.media_type)
        parts.append(kind(source=source, metadata={"filename": file.name}))
    return parts if record.files else record.prompt or ""


async def files_of(messages: Iterable[Message], session: Session) -> tuple[list[File], list[str]]:
    """A prompt's files, each once, and why any others are skipped."""
    files: list[File] = []
    problems: list[str] = []
    parts = [part for message in messages for part in file_parts(message)]
    stored = await session.files(part.source.value for part in parts if part.source.type == "file")
    for part in parts:
        try:
            if (file := _read(part, stored)) in files:
                continue
            if file.is_media and not any(file.media_type in w.media_types for w in transport.WIRES):
                raise unsupported(file.name, f"its provider takes no {file.media_type}")
            if len(files) == MAX_MEDIA:
                raise unsupported(file.name, f"one turn takes {MAX_MEDIA} files")
            files.append(file)
        except ApiError as error:
            problems.append(error.message)
    return files, problems


def flattened(message: Message, labelled: list[File] | None) -> tuple[str, list[str]]:
    """All of it as text, and the names of the files that are lost."""
    found = [(name, as_text(file, labelled)) for name, file in _each_file(message)]
    texts = filter(None, [text_of(message), *(text for _, text in found)])
    return "\n\n".join(texts), [name for name, text in found if text == NOT_SHOWN]


def _each_file(message: Message) -> Iterator[tuple[str, File | None]]:
    for part in file_parts(message):
        try:
            yield _name(part), _read(part, {})
        except ApiError:
            yield _name(part), None


def _name(part: FilePart) -> str:
    given = part.metadata if isinstance(part.metadata, dict) else {}
    return str(given.get("filename") or given.get("name") or part.type)[:255]


def _read(part: FilePart, stored: Mapping[str, Media]) -> File:
    name, source = _name(part), part.source
    if source.type == "file" and (media := stored.get(source.value)):
        return File.decode(name, media.media_type, media.data)
    if source.type != "data" and source.value[:5].lower() != "data:":
        raise unsupported(name, "no address is fetched, so send its bytes or a data: URL")
    return File.decode(name, source.mime_type, source.value)
