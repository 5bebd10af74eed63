"""What conversations keep in the space `pointers`, and how a deleted session is taken out of it.

The forms are here, since a session can be deleted where no protocol is loaded.
"""

from typing import Any

from ..stores.contract import POINTERS, Key
from .formats import digest

REPLAYS, SHARED = "replays", "shared"
"""The ids of the sessions whose transcripts open alike, and whether there have been several."""
ALIAS = "responses"
"""The session's id and the turn that a host's id of a response stands for, or a client's key."""
REFUSED, REFUSED_IN = "refused", "refused_in"
"""The digests of refused messages, and by digest the sessions that they were sent in."""


def beside(thread: Key) -> Key:
    """Where an AG-UI thread's refused messages are."""
    return Key(thread.user, f"ag_ui:{digest(thread.session_id)}", POINTERS)


def without(notes: dict[str, Any], session_id: str) -> dict[str, Any]:
    """A pointer's notes, less all that is about this session. Empty if nothing else is left."""
    if REPLAYS in notes:
        others = [each for each in notes[REPLAYS] if each != session_id]
        return notes | {REPLAYS: others} if others else {}
    if ALIAS in notes:
        return {} if notes[ALIAS][0] == session_id else notes
    if REFUSED in notes:
        sent_in = notes.get(REFUSED_IN, {})
        # One that names no session may be this one's.
        kept = [
            mark for mark in notes[REFUSED] if session_id not in sent_in.get(mark, [session_id])
        ]
        return {REFUSED: kept, REFUSED_IN: {mark: sent_in[mark] for mark in kept}} if kept else {}
    return notes
