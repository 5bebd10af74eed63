"""A session as AgentCore events, which cannot be changed or written together.

A commit writes its parts, then a manifest that names every part of the session. Only the newest
manifest counts, so the commit happens at that last write. What it does not name is then deleted.
Parts have a place of their own, so that finding the manifest takes one call in any session.
"""

import hashlib
import json
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from ...core.errors import ApiError, LeaseLostError, StoreUnavailableError
from ..contract import Change, Key
from .memory import EVENT_BYTES, Event, Memory, Place, label, payload

SCHEMA = 2
PREFIX = "agent-server-"  # other actors in the Memory are left alone
BESIDE = "="  # marks an event in the manifest's own place, where schema 1 put parts
FEW_EVENTS = 4


@dataclass
class Manifest:
    key: Key
    updated_at: int
    parts: dict[str, list[str]]
    """Each part's events, in order."""
    head: bytes
    event_id: str = ""
    order: tuple[int, int] = (0, 0)
    tidy: bool = False
    """This process knows that no failed commit has left parts behind."""

    def event_ids(self) -> set[str]:
        return {event_id for ids in self.parts.values() for event_id in ids}

    def encode(self) -> bytes:
        fields = {"schema": SCHEMA, "key": self.key.stored, "updated_at": self.updated_at}
        line = json.dumps(fields | {"parts": self.parts}, separators=(",", ":"))
        return line.encode() + b"\n" + self.head


def actor_of(shelf: str) -> str:
    return PREFIX + _digest(shelf)


def place_of(key: Key) -> Place:
    shelf, session_id = key.stored
    return Place(actor_of(shelf), _digest(session_id))


def load(memory: Memory, place: Place, known: Manifest | None) -> Manifest | None:
    """`known` is one that was read or written earlier, and is not fetched again."""
    return _find(memory, place, known)[0]


def read(memory: Memory, manifest: Manifest, names: Sequence[str]) -> dict[str, bytes]:
    place = place_of(manifest.key)
    parts = {name: manifest.parts[name] for name in names if name in manifest.parts}
    wanted = {event_id for ids in parts.values() for event_id in ids}
    found: dict[str, bytes] = {}
    # A list brings a hundred events in one call, but cannot leave out those that are not wanted.
    if len(wanted) > max(FEW_EVENTS, len(manifest.parts) // 10):
        for mark in {BESIDE if event_id.startswith(BESIDE) else "" for event_id in wanted}:
            for event in memory.events(_locate(place, mark)[0], payloads=True):
                if (event_id := mark + event["eventId"]) in wanted:
                    found[event_id] = payload(event)
    for event_id in wanted - found.keys():
        if fetched := memory.get(*_locate(place, event_id)):
            found[event_id] = payload(fetched)
    return {
        name: b"".join(found[event_id] for event_id in ids)
        for name, ids in parts.items()
        if found.keys() >= set(ids)
    }


def mark_lease(memory: Memory, key: Key) -> str:
    """Shows other processes a session that is not written yet, so that they can erase it."""
    return memory.create(place_of(key), json.dumps(key.stored).encode(), kind="lease")


def leased(memory: Memory, place: Place) -> Manifest | None:
    """An empty one, for a session that has only the mark of a lease."""
    for event in memory.events(place, payloads=True):
        if label(event, "kind") == "lease":
            return Manifest(Key.from_stored(json.loads(payload(event))), 0, {}, b"")
    return None


def commit(
    memory: Memory,
    key: Key,
    change: Change,
    known: Manifest | None,
    expected: set[bytes | None],
    mark: str = "",
) -> Manifest:
    place = place_of(key)
    current, listed = _find(memory, place, known)
    if (current.head if current else None) not in expected:
        raise LeaseLostError  # another process has written; the caller's claim keeps it out from here on
    current = current or Manifest(key, 0, {}, b"")
    was_tidy, current.tidy = current.tidy, False
    order = current.order[0] + 1, time.time_ns()
    labels = {"sequence": str(order[0]), "at": str(order[1])}
    parts = dict(current.parts)
    for name in change.drop:
        parts.pop(name, None)
    for name, data in change.put.items():
        parts[name] = [
            memory.create(place.aside("parts"), data[at : at + EVENT_BYTES], kind="part", **labels)
            for at in range(0, len(data), EVENT_BYTES)
        ]
    new = Manifest(key, change.updated_at, parts, change.head, order=order)
    new.event_id = memory.create(place, new.encode(), kind="manifest", **labels)
    if (basis := current.event_id or mark) and not memory.get(place, basis):  # erased meanwhile
        memory.delete(place, [new.event_id])
        memory.delete(place.aside("parts"), new.event_ids() - current.event_ids())
        raise LeaseLostError
    with suppress(ApiError):  # the commit stands, and the next one finishes this
        if current.event_id:  # nothing is deleted because a list was empty
            _tidy(memory, new, listed, current.event_ids() if was_tidy else None)
        elif mark:
            memory.delete(place, [mark])
    return new


def erase(memory: Memory, place: Place) -> bool:
    """Manifests go first and oldest first, so an erase that stops midway shows no old state.

    It lists them again, for a commit that found its basis just before that was deleted.
    """
    erased: set[str] = set()
    while events := [e for e in memory.events(place, payloads=False) if e["eventId"] not in erased]:
        events.sort(key=lambda event: (label(event, "kind") != "manifest", _order(event)))
        memory.delete(place, ids := [event["eventId"] for event in events])
        erased.update(ids)
    parts = [event["eventId"] for event in memory.events(place.aside("parts"), payloads=False)]
    memory.delete(place.aside("parts"), parts)
    return bool(erased or parts)


def erase_if_unwritten(memory: Memory, place: Place, since: int) -> None:
    """Clear the parts of a first commit that failed, and none from before its lease."""
    with suppress(ApiError):
        if not load(memory, place, None):
            events = memory.events(place.aside("parts"), payloads=False)
            ours = [event["eventId"] for event in events if _order(event)[1] >= since]
            memory.delete(place.aside("parts"), ours)


def _find(
    memory: Memory, place: Place, known: Manifest | None
) -> tuple[Manifest | None, list[Event]]:
    """The newest manifest, and all the events of its place, oldest first."""
    missed = None
    while True:
        listed = sorted(memory.events(place, payloads=False), key=_order)
        newest = next((e for e in reversed(listed) if label(e, "kind") == "manifest"), None)
        if known and newest and newest["eventId"] == known.event_id:
            return known, listed
        behind = known and (not newest or _order(newest) < known.order)
        if known and behind and (event := memory.get(place, known.event_id)):  # the list lags
            return known, [*listed, event]
        if not newest:
            return None, listed
        if event := memory.get(place, newest["eventId"]):
            return _decode(event), listed
        if newest["eventId"] == missed:
            raise StoreUnavailableError
        missed = newest["eventId"]  # a commit has just replaced it


def _tidy(memory: Memory, new: Manifest, older: list[Event], parts: Iterable[str] | None) -> None:
    """`parts` are the events of all earlier parts, if they are known."""
    place = place_of(new.key)
    if parts is None:
        events = memory.events(place.aside("parts"), payloads=False)
        parts = [event["eventId"] for event in events if _order(event)[0] <= new.order[0]]
    keep = new.event_ids()
    for event_id in dict.fromkeys([*parts, *(BESIDE + event["eventId"] for event in older)]):
        if event_id not in keep:
            where, stored_id = _locate(place, event_id)
            memory.delete(where, [stored_id])
    new.tidy = True


def _locate(place: Place, event_id: str) -> tuple[Place, str]:
    beside = event_id.startswith(BESIDE)
    return place if beside else place.aside("parts"), event_id.removeprefix(BESIDE)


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
        mark = BESIDE if fields["schema"] == 1 else ""
        parts = {name: [mark + each for each in ids] for name, ids in dict(fields["parts"]).items()}
        key = Key.from_stored(fields["key"])
        return Manifest(key, fields["updated_at"], parts, head, event["eventId"], _order(event))
    except (ValueError, LookupError, TypeError):
        raise ApiError("session_corrupt", "This session's data is damaged. Delete it.") from None


def _digest(text: str) -> str:
    """AgentCore's ids allow few characters, and are shorter than ours."""
    return hashlib.sha256(text.encode()).hexdigest()
