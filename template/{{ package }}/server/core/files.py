"""A file that a caller gives to the model, or that a tool gives to the model and the user."""

import base64
import hashlib
import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from mimetypes import guess_type
from typing import Self
from urllib.parse import unquote_to_bytes

from .errors import ApiError

PDF = "application/pdf"
# What providers take as it is. A file's first bytes say more than its name or declared type do.
MEDIA = {
    "image/png": re.compile(rb"\x89PNG"),
    "image/jpeg": re.compile(rb"\xff\xd8\xff"),
    "image/gif": re.compile(rb"GIF8[79]a"),
    "image/webp": re.compile(rb"RIFF....WEBP", re.S),
    PDF: re.compile(rb"(?:\xef\xbb\xbf|[\s\0]){0,1024}%PDF-"),
}
TEXT, BINARY = "text/plain", "application/octet-stream"
LABEL = re.compile(r"\[Attached file .{1,1600}?, (file_[0-9a-f]{32})\]")
"""Stands for an image or a PDF in a framework's history, so that no snapshot holds its bytes."""
LONGEST_SHOWN = 200_000
"""Bytes. A tool's longer file is for the user alone."""
Converter = Callable[["File"], "File | None"]
"""Gives a file with its `content`, or None if it is of another kind. It may block."""


def decode(data: bytes, charset: str | None = None) -> str:
    """The text of a file, however it was saved. Raises ValueError if it holds none."""
    import chardet.registry  # not at start-up

    charset = (
        charset
        or chardet.detect(
            data,
            encoding_era=chardet.EncodingEra.MODERN_WEB,
            max_bytes=len(data) + 1,
            prefer_superset=True,
            no_match_encoding="utf-8",
        )["encoding"]
    )
    if not charset:
        raise ValueError("it is not text")
    with suppress(LookupError, UnicodeError):
        if chardet.registry.lookup_encoding(charset):  # some of Python's codecs are no charsets
            text = data.decode(charset).removeprefix("\ufeff")
            if b"\0" not in text.encode():  # which also refuses half a surrogate pair
                return text
    raise ValueError(f"it is not {charset} text")


@dataclass(frozen=True)
class File:
    name: str
    media_type: str
    data: bytes
    charset: str | None = None
    """If its sender declared one."""
    content: str | None = field(default=None, repr=False)
    """As text, once it has been read."""

    @classmethod
    def unread(cls, name: str | None, media_type: str | None, data: bytes) -> Self:
        """One of any kind."""
        name = "".join(filter(str.isprintable, name or "")).strip()[:255] or "file"
        if found := next((kind for kind, start in MEDIA.items() if start.match(data)), None):
            return cls(name, found, data)
        kind = _essence(media_type)
        is_type = re.fullmatch(r"\w{1,20}/[\w.+-]{1,100}", kind, re.ASCII) and kind not in MEDIA
        charset = re.search(r';\s?charset="?([\w.:-]{1,40})', media_type or "", re.ASCII | re.I)
        return cls(name, kind if is_type else BINARY, data, charset[1] if charset else None)

    @classmethod
    def of(
        cls,
        name: str | None,
        media_type: str | None,
        data: bytes,
        converters: Sequence[Converter] = (),
    ) -> "File":
        """Raises unless the model can read it. It takes time, so a server uses a `Reader`."""
        file = cls.unread(name, media_type, data)
        if file.is_media:
            return file
        if (declared := _essence(media_type)) in MEDIA:
            raise unsupported(file.name, f"it is not the {declared} that its media type says")
        for convert in converters:
            if converted := convert(file):
                return converted
        try:
            content = decode(data, file.charset)
        except ValueError as error:
            reason = f"{error}, and no PNG, JPEG, GIF, WebP or PDF. If it is text, declare its "
            reason += "charset, as in 'text/plain; charset=utf-8'"
            if not converters:
                reason += ". Word, Excel and PowerPoint files need the server's extra `documents`"
            raise unsupported(file.name, reason) from None
        is_text = file.media_type.startswith("text/") or file.media_type == "application/json"
        return replace(file, media_type=file.media_type if is_text else TEXT, content=content)

    @classmethod
    def decode(
        cls,
        name: str | None,
        media_type: str | None,
        given: str,
        converters: Sequence[Converter] = (),
    ) -> "File":
        """From base64 or a `data:` URL. No other address is ever fetched."""
        header, comma, encoded = given.partition(",")
        if comma and header.lower().startswith("data:"):
            media_type = f"{media_type};{header}" if media_type else header[5:]
            if not header.lower().endswith(";base64"):
                return cls.of(name, media_type, unquote_to_bytes(encoded), converters)
            given = encoded
        try:
            data = base64.b64decode("".join(given.split()), validate=True)
        except ValueError:
            message = f"Send {name or 'a file'!r:.300} as base64 or a data: URL. No URL is fetched."
            raise ApiError("invalid_request", message) from None
        return cls.of(name, media_type, data, converters)

    @classmethod
    def from_tool(cls, name: str, media_type: str | None, data: bytes | str) -> Self:
        """One of any kind, with its `content` if it is short text."""
        media_type = media_type or guess_type(name)[0] or ""
        if isinstance(data, str):
            media_type, data = f"{_essence(media_type)}; charset=utf-8", data.encode()
        file = cls.unread(name, media_type, bytes(data))
        if not file.is_media and len(file.data) <= LONGEST_SHOWN:
            with suppress(ValueError):
                return replace(file, content=decode(file.data, file.charset))
        return file

    @cached_property
    def id(self) -> str:
        return f"file_{hashlib.sha256(self.data).hexdigest()[:32]}"

    @property
    def is_media(self) -> bool:
        return self.media_type in MEDIA

    @property
    def text(self) -> str:
        """What the framework gets. A text file is there in full, for its guardrails to read."""
        name = json.dumps(self.name, ensure_ascii=False)
        if self.is_media:
            return f"[Attached file {name}, {self.id}]"
        if self.content is None:
            return f"[The content of {name} is not shown: it is not text, or too long.]"
        content = self.content.replace("\r\n", "\n").replace("\r", "\n")
        return f"<file name={name}>\n{content}\n</file>"


def unsupported(name: str, reason: str) -> ApiError:
    return ApiError("unsupported_media_type", f"The model cannot take {name!r}: {reason}.")


def _essence(media_type: str | None) -> str:
    return (media_type or "").partition(";")[0].strip().lower()
