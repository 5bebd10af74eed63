"""What conversations keep in the space `pointers`, and how a deleted session is taken out of it."""

from collections.abc import AsyncIterator

from ..sessions.formats import digest
from ..sessions.values import Value, Values, parse
from ..stores.contract import POINTERS, Key, Store
from ..turns.values import Feature

BATCH = 2000
REPLAYS, SHARED = "replays", "shared"
"""The ids of the sessions whose transcripts open alike, and whether there have been several."""
ALIAS = "responses"
"""The session's id and the turn that a host's id of a response stands for, or a client's key."""
REFUSED, REFUSED_IN = "refused", "refused_in"
"""The digests of refused messages, and by digest the sessions that they were sent in."""


def beside(thread: Key) -> Key:
    """Where an AG-UI thread's refused messages are."""
    return Key(thread.user, f"ag_ui:{digest(thread.session_id)}", POINTERS)


class Pointers(Feature):
    def __init__(self, store: Store) -> None:
        self._store, self._values = store, Values(store)

    async def after_delete(self, key: Key) -> None:
        def rest(pointer: Value | None) -> Value | None:
            return pointer and (without(pointer, key.session_id) or None)

        await self._values.update(beside(key), lambda _: None)
        async for each, pointer in self._of(key.user):
            if rest(pointer) != pointer:
                await self._values.update(each, rest)

    async def _of(self, user: str) -> AsyncIterator[tuple[Key, Value]]:
        before = None
        while True:
            rows = await self._store.page(user, BATCH, before, POINTERS)
            for row in rows:
                yield Key(user, row.session_id, POINTERS), parse(row.head) or {}
            if len(rows) < BATCH:
                return
            before = rows[-1][:2]


def without(notes: Value, session_id: str) -> Value:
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
