"""Remembers the messages that a thread must go on without.

Their digests are kept in the session, so they go when it does. A first turn that fails leaves no
session, so until there is one they wait beside it.
"""

from collections.abc import Iterable
from typing import Any

from ...sessions import pointers
from ...sessions.leases import Sessions
from ...sessions.views import Session
from ...stores.contract import Key
from .thread import NOTES

REFUSED = f"{NOTES}_refused"
REMEMBERED = 256


class Refusals:
    def __init__(self, sessions: Sessions, thread: Key) -> None:
        self._sessions = sessions
        self._thread = thread
        self._beside = pointers.beside(thread)
        self._taken_in = False

    async def read(self, session: Session) -> set[str]:
        """Those that wait beside the session go into its head, which is saved if the turn is."""
        if entry := await self._sessions.find(self._beside):
            _extend(session.head.notes, REFUSED, entry.head.notes.get(NOTES, ()))
            self._taken_in = True
        return set(session.head.notes.get(REFUSED, ()))

    async def saved(self) -> None:
        if self._taken_in:
            self._taken_in = False
            await self._sessions.delete(self._beside)

    async def add(self, fingerprints: Iterable[str]) -> None:
        async with self._sessions.hold_if_free(self._thread) as session:
            if session and session.head.turn:
                _extend(session.head.notes, REFUSED, fingerprints)
                return await session.annotate(release=True, notes=session.head.notes)
        async with self._sessions.hold(self._beside) as entry:
            _extend(entry.head.notes, NOTES, fingerprints)
            await entry.save({}, release=True)


def _extend(notes: dict[str, Any], name: str, fingerprints: Iterable[str]) -> None:
    notes[name] = [*dict.fromkeys((*notes.get(name, ()), *fingerprints))][-REMEMBERED:]
