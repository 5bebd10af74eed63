"""A session as AgentCore events, which cannot be changed or written together.

A commit writes its parts, then a manifest that names every part of the session. Only the newest
manifest counts, so the commit happens at that last write. What it does not name is then deleted.
"""

import hashlib
import json
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from app.server.errors import ApiError, LeaseLostError, StoreUnavailableError
from app.server.stores.agentcore.memory import EVENT_BYTES, Event, Memory, Place, label, payload
from app.server.stores.contract import Change, Key

SCHEMA = 1
PREFIX = "agent-server-"  # other actors in the Memory are left alone
FEW_EVENTS = 4


@dataclass
class Manifest:
    key: Key
    updated_at: int
    parts: dict[str, list[str]]
    """Each part's events, in order."""
    head: bytes

    def event_ids(self) -> set[str]:
        return {event_id for ids in self.parts.values() for event_id in ids}

    def encode(self) -> bytes:
        fields = {"schema": SCHEMA, "key": self.key.stored, "updated_at": self.updated_at}
        return json.dumps(fields | {"parts": self.parts}).encode() + b"\n" + self.head


def actor_of(shelf: str) -> str:
    return PREFIX + _digest(shelf)


def place_of(key: Key) -> Place:
    shelf, session_id = key.stored
    return Place(actor_of(shelf), _digest(session_id))


def load(memory: Memory, place: Place) -> Manifest | None:
    events = _manifests(memory, place)
    return _decode(events[-1]) if events else None


def read(memory: Memory, key: Key, names: Sequence[str]) -> dict[str, bytes]:
    place = place_of(key)
    manifest = load(memory, place)
    parts = {n: manifest.parts[n] for n in names if n in manifest.parts} if manifest else {}
    wanted = {event_id for ids in parts.values() for event_id in ids}
    if len(wanted) > FEW_EVENTS:
        events = memory.events(place, payloads=True, kind="part")
    else:
        events = filter(None, (memory.get(place, event_id) for event_id in wanted))
    found = {event["eventId"]: payload(event) for event in events if event["eventId"] in wanted}
    return {
        name: b"".join(found[event_id] for event_id in ids)
        for name, ids in parts.items()
        if found.keys() >= set(ids)
    }


def commit(memory: Memory, key: Key, change: Change, expected: set[bytes | None]) -> None:
    place = place_of(key)
    older = _manifests(memory, place)
    current = _decode(older[-1]) if older else None
    if (current.head if current else None) not in expected:
        raise LeaseLostError  # catches another process's write, unless it comes during this one
    sequence = str(_order(older[-1])[0] + 1 if older else 1)
    parts = dict(current.parts) if current else {}
    for name in change.drop:
        parts.pop(name, None)
    for name, data in change.put.items():
        parts[name] = [
            memory.create(place, data[start : start + EVENT_BYTES], kind="part", sequence=sequence)
            for start in range(0, len(data), EVENT_BYTES)
        ]
    manifest = Manifest(key, change.updated_at, parts, change.head)
    newest = memory.create(
        place, manifest.encode(), kind="manifest", sequence=sequence, at=str(time.time_ns())
    )
    with suppress(ApiError):  # the commit stands, and the next one finishes this
        _tidy(memory, place, older, {newest, *manifest.event_ids()}, sequence)


def erase(memory: Memory, place: Place) -> bool:
    """Manifests go first and oldest first, so an erase that stops midway shows no old state."""
    events = sorted(
        memory.events(place, payloads=False),
        key=lambda event: (label(event, "kind") != "manifest", _order(event)),
    )
    memory.delete(place, [event["eventId"] for event in events])
    return bool(events)


def erase_if_unwritten(memory: Memory, place: Place) -> None:
    """Clear the parts of a first commit that failed."""
    with suppress(StoreUnavailableError):
        if not _manifests(memory, place):
            erase(memory, place)


def _tidy(memory: Memory, place: Place, older: list[Event], keep: set[str], sequence: str) -> None:
    unused = {event_id for event in older for event_id in _decode(event).event_ids()}
    # An attempt that failed had the number of the commit that came after it.
    for number in {sequence, *(label(event, "sequence") for event in older[1:])}:
        events = memory.events(place, payloads=False, sequence=number)
        unused |= {event["eventId"] for event in events if label(event, "kind") == "part"}
    memory.delete(place, unused - keep)
    memory.delete(place, [event["eventId"] for event in older])


def _manifests(memory: Memory, place: Place) -> list[Event]:
    return sorted(memory.events(place, payloads=True, kind="manifest"), key=_order)


def _order(event: Event) -> tuple[int, int]:
    """The time ranks a second attempt above a first one that arrived late."""
    return int(label(event, "sequence") or 0), int(label(event, "at") or 0)


def _decode(event: Event) -> Manifest:
    line, _, head = payload(event).partition(b"\n")
    try:
        fields = json.loads(line)
        if fields["schema"] > SCHEMA:
            message = "This session was written by a newer server. Update this one."
            raise ApiError("session_incompatible", message)
        return Manifest(Key.from_stored(fields["key"]), fields["updated_at"], fields["parts"], head)
    except (ValueError, LookupError, TypeError):
        raise ApiError("session_corrupt", "This session's data is damaged. Delete it.") from None


def _digest(text: str) -> str:
    """AgentCore's ids allow few characters, and are shorter than ours."""
    return hashlib.sha256(text.encode()).hexdigest()
