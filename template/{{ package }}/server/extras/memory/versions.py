"""How a user's memory is stored: a small index, and parts of items that never change."""

import secrets
from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

from pydantic import BaseModel

from .items import Entry, Writes, size_of

PART_BYTES = 32 * 1024
Parts = dict[str, list[Entry]]


class Proposal(BaseModel):
    """The next version. It is the memory once, and only if, its turn has been saved."""

    token: str
    session_id: str
    parts: list[str]
    incarnation: str = ""


class Index(BaseModel):
    format: Literal[1] = 1
    updated_at: int = 0
    copied_at: int = 0
    """When every part was last written."""
    parts: list[str] = []
    """All that are stored, for an export."""
    current: list[str] = []
    proposal: Proposal | None = None
    accepted: list[str] = []
    """The tokens of the latest proposals that became the memory."""


def entries_of(parts: Parts) -> list[Entry]:
    """Oldest first."""
    entries = (entry for part in parts.values() for entry in part)
    return sorted(entries, key=lambda entry: entry.item.created_at)


def changed(parts: Parts, writes: Writes) -> Parts:
    """The version after these writes. It shares each full part that they do not touch."""
    version: Parts = {}
    loose: dict[str, Entry] = {}
    for name, part in parts.items():
        if size_of(part) >= PART_BYTES and not any(entry.item.id in writes for entry in part):
            version[name] = part
        else:
            loose |= {entry.item.id: entry for entry in part}
    for item_id, entry in writes.items():
        if entry is None:
            loose.pop(item_id, None)
        elif (old := loose.get(item_id)) and old.item.created_at != entry.item.created_at:
            loose[item_id] = Entry.of(replace(entry.item, created_at=old.item.created_at))
        else:
            loose[item_id] = entry
    return version | {f"items/{secrets.token_hex(8)}": part for part in _packed(loose)}


def encode_part(part: list[Entry]) -> bytes:
    return b"\n".join(entry.line for entry in part)


def decode_part(data: bytes) -> list[Entry]:
    return list(map(Entry.parse, data.split(b"\n")))


def _packed(entries: dict[str, Entry]) -> Iterator[list[Entry]]:
    part: list[Entry] = []
    size = 0
    for entry in entries.values():
        part.append(entry)
        size += len(entry.line)
        if size >= PART_BYTES:
            yield part
            part, size = [], 0
    if part:
        yield part
