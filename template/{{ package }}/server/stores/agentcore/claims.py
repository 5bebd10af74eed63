"""A lock between processes, for what all of a user's sessions write, such as their memory.

Each contender writes a claim and then lists the claims. Of two at once, at least the later one
sees the other, and withdraws. So does one whose list lags, and lacks even its own claim.
"""

import time
from contextlib import suppress

from ...core.errors import StoreUnavailableError
from ..contract import Key
from .manifests import place_of
from .memory import Memory, Place, label


def take(memory: Memory, key: Key, seconds: float) -> str | None:
    """The claim's id, or None while another has the key."""
    place = _place(key)
    if _live(memory, place):
        return None
    claim = memory.create(place, b"claim", kind="claim", ends=str(time.time() + seconds))
    if _live(memory, place) == {claim}:
        return claim
    withdraw(memory, key, claim)
    return None


def withdraw(memory: Memory, key: Key, claim: str) -> None:
    with suppress(StoreUnavailableError):  # it will run out by itself
        memory.delete(_place(key), [claim])


def _live(memory: Memory, place: Place) -> set[str]:
    events = memory.events(place, payloads=False)
    ends = {event["eventId"]: float(label(event, "ends")) for event in events}
    ended = {claim for claim, at in ends.items() if at < time.time()}
    memory.delete(place, ended)
    return ends.keys() - ended


def _place(key: Key) -> Place:
    return place_of(key).aside("claims")
