"""A lock between processes, for a session's commit and for what all of a user's sessions write.

Each contender writes a claim and then lists the claims. Of two at once, at least the later one
sees the other, and withdraws. So does one whose list lags, and lacks even its own claim, unless
it is a session's: that is seldom contended, and a lag must not stop every turn.
"""

import time
from contextlib import suppress

from ...core.errors import StoreUnavailableError
from ..contract import SESSIONS, Key
from .manifests import place_of
from .memory import Memory, Place, label


def take(memory: Memory, key: Key, seconds: float, owner: str) -> str | None:
    """The claim's id, or None while another has the key. An owner has one claim on it at a time."""
    place, is_shared = _place(key), key.space != SESSIONS
    if is_shared and _live(memory, place, owner):
        return None
    claim = memory.create(place, b"claim", kind="claim", ends=str(time.time() + seconds), by=owner)
    live = _live(memory, place, owner, claim)
    if live == {claim} or not (live or is_shared):
        return claim
    withdraw(memory, key, claim)
    return None


def withdraw(memory: Memory, key: Key, claim: str) -> None:
    with suppress(StoreUnavailableError):  # it will run out by itself
        memory.delete(_place(key), [claim])


def _live(memory: Memory, place: Place, owner: str, claim: str = "") -> set[str]:
    """Deletes those that have run out, and any that a failure left of the owner's."""
    events = {event["eventId"]: event for event in memory.events(place, payloads=False)}
    over = {
        name
        for name, event in events.items()
        if float(label(event, "ends")) < time.time() or label(event, "by") == owner
    } - {claim}
    memory.delete(place, over)
    return events.keys() - over


def _place(key: Key) -> Place:
    return place_of(key).aside("claims")
