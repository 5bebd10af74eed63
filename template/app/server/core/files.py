"""A file that a caller or a tool gives to the model."""

import base64
import hashlib
import json
import re
from dataclasses import dataclass
from functools import cached_property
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
    PDF: re.compile(rb"%PDF-"),
}
TEXT = "text/plain"
LABEL = re.compile(r"\[Attached file .{1,1600}?, (file_[0-9a-f]{32})\]")
"""Stands for an image or a PDF in a framework's history, so that no snapshot holds its bytes."""


def decode(data: bytes, charset: str | None = None) -> str:
    """The text of a file, however it was saved. Raises ValueError if it holds none."""
    import chardet  # not at start-up

    charset = (
        charset
        or chardet.detect(
            data,
            encoding_era=chardet.EncodingEra.MODERN_WEB,
            max_bytes=len(data) + 1,
            prefer_superset=True,
            no_match_encoding=None,
        )["encoding"]
    )
    if not charset:
        raise ValueError("it is not text")
    try:
        return data.decode(charset).removeprefix("\ufeff")
    except (LookupError, UnicodeError):
        raise ValueError(f"it is not {charset} text") from None


@dataclass(frozen=True)
class File:
    name: str
    media_type: str
    data: bytes

    @classmethod
    def of(cls, name: str | None, media_type: str | None, data: bytes) -> Self:
        """Raises unless it is an image, a PDF or text."""
        name = "".join(filter(str.isprintable, name or "")).strip()[:255] or "file"
        declared = (media_type or "").partition(";")[0].strip().lower()
        if found := next((kind for kind, start in MEDIA.items() if start.match(data)), None):
            return cls(name, found, data)
        if declared in MEDIA:
            raise unsupported(name, f"it is not the {declared} that its media type says")
        is_type = re.fullmatch(r"text/[\w.+-]{1,80}|application/json", declared, re.ASCII)
        file = cls(name, declared if is_type else TEXT, data)
        try:
            if "\0" not in file.text:
                return file
        except UnicodeDecodeError:
            pass
        raise unsupported(name, "it is no PNG, JPEG, GIF, WebP, PDF or UTF-8 text")

    @classmethod
    def decode(cls, name: str | None, media_type: str | None, given: str) -> Self:
        """From base64 or a `data:` URL. No other address is ever fetched."""
        header, comma, encoded = given.partition(",")
        if comma and header.lower().startswith("data:"):
            media_type = media_type or header[5:]
            if not header.lower().endswith(";base64"):
                return cls.of(name, media_type, unquote_to_bytes(encoded))
            given = encoded
        try:
            data = base64.b64decode("".join(given.split()), validate=True)
        except ValueError:
            message = f"Send {name or 'a file'!r:.300} as base64 or a data: URL. No URL is fetched."
            raise ApiError("invalid_request", message) from None
        return cls.of(name, media_type, data)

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
        content = self.data.decode("utf-8-sig").replace("\r\n", "\n")
        return f"<file name={name}>\n{content}\n</file>"


def unsupported(name: str, reason: str) -> ApiError:
    return ApiError("unsupported_media_type", f"The model cannot take {name!r}: {reason}.")
