"""Moves sessions, values and memories in and out of a store, each as one line of JSON."""

import json
import zlib
from typing import Any

from pydantic import BaseModel

from ...core.errors import ApiError, NoSessionError
from ...sessions.formats import Head, decode, encode
from ...sessions.values import StoredValue, Value, Values
from ...sessions.views import Session
from ...stores.cache import Cache
from ...stores.contract import MEMORY, POINTERS, SESSIONS, SIGNALS, Change, Key, Store, is_valid_id

FORMAT = 1
ATTEMPTS = 10


class Contents(BaseModel):
    """What an archive must know of a head."""

    updated_at: int
    parts: list[str]


def subject(key: Key) -> str:
    kind = "value" if key.is_value else "session"
    return f"{key.user}'s " + ("memory" if key.space == MEMORY else f"{kind} {key.session_id}")


async def export_session(store: Store, key: Key) -> str:
    """Takes no lease, so a running server is not held up."""
    for _ in range(ATTEMPTS):
        head = await store.head(key)
        if head is None:
            raise NoSessionError
        parts = await store.read(key, _contents(key, head).parts)
        if await store.head(key) == head:
            if store.expires and key.space == SESSIONS:
                session = Session(store, Cache(0, 0), key, head)
                await session.note_expired(session.head.turns(), parts)  # or it passes for damage
                head = encode(session.head) if session.head.expired else head
            texts = {name: _text(data) for name, data in sorted(parts.items())}
            names = dict(zip(("user", "session_id"), key.stored, strict=True))
            line = {"format": FORMAT, **names, "crc32": _checksum(head, parts)}
            return json.dumps(line | {"head": _text(head), "parts": texts})
    raise ApiError("busy", "It kept changing while it was read. Try again.")


async def import_session(store: Store, line: str) -> bool:
    """False if the store has this very session already. Never overwrites another."""
    key, change = _parse(line)
    if key.is_value:
        return await _import_value(Values(store), key, decode(StoredValue, change.head).notes)
    lease = await store.acquire(key)
    if lease is None:
        raise ApiError("busy", "A server is using this session. Try again.")
    try:
        if lease.head is None:
            await store.commit(lease, change, release=True)
        elif key.space == MEMORY:
            # A server dates the head anew without changing an item.
            if _contents(key, lease.head).parts != _contents(key, change.head).parts:
                raise _refused(f"{key.user} has a different memory. Erase it first: DELETE /memory")
        elif lease.head != change.head:
            raise _refused(f"{key.user} has a different session {key.session_id}. Delete it first.")
    finally:
        await store.release(lease)
    return lease.head is None


async def _import_value(values: Values, key: Key, value: Value) -> bool:
    """A pointer may lead to other sessions by now, and then leads to the imported ones too."""

    def change(old: Value | None) -> Value:
        return value if old is None else _merged(old, value) if key.space == POINTERS else old

    if key.space == SIGNALS:  # for a turn that ran at the time
        return False
    old = await values.get(key)
    return change(old) != old and await values.update(key, change) != old


def _merged(ours: Any, theirs: Any) -> Any:
    if isinstance(ours, dict) and isinstance(theirs, dict):
        return theirs | {name: _merged(each, theirs.get(name)) for name, each in ours.items()}
    are_lists = isinstance(ours, list) and isinstance(theirs, list)
    if are_lists and len({*map(type, ours + theirs)}) == 1:  # not a session's id with its turn
        return ours + [each for each in theirs if each not in ours]
    return ours


def _parse(line: str) -> tuple[Key, Change]:
    try:
        fields = json.loads(line)
        if fields["format"] > FORMAT:
            raise _refused("It was exported by a newer server. Update this one.")
        key, head = Key.from_stored((fields["user"], fields["session_id"])), _bytes(fields["head"])
        parts = {name: _bytes(text) for name, text in fields["parts"].items()}
        if fields["crc32"] != _checksum(head, parts):
            raise _refused("It was changed after it was exported: its checksum is wrong.")
        is_nobodys = key.is_value and not key.user  # such as totals across users
        if not all(map(is_valid_id, key[1:] if is_nobodys else key)):
            raise _refused("A user and a session id are each 1 to 256 printable characters.")
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise _refused("It is not a whole line from `agent sessions export`.") from None
    return key, Change(head, _contents(key, head).updated_at, parts)


def _contents(key: Key, data: bytes) -> Contents:
    if key.is_value:
        return Contents(updated_at=decode(StoredValue, data).updated_at, parts=[])
    if key.space == SESSIONS:
        head = decode(Head, data)
        return Contents(updated_at=head.updated_at, parts=list(head.part_names()))
    try:
        return Contents.model_validate_json(data)
    except ValueError:
        raise _refused("Its stored data is damaged. Restore it, or erase it.") from None


def _checksum(head: bytes, parts: dict[str, bytes]) -> int:
    checksum = zlib.crc32(head)
    for name in sorted(parts):
        checksum = zlib.crc32(parts[name], zlib.crc32(name.encode(), checksum))
    return checksum


def _text(data: bytes) -> str:
    return data.decode(errors="surrogateescape")  # a damaged part is carried over as it is


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _refused(message: str) -> ApiError:
    return ApiError("invalid_request", message)
