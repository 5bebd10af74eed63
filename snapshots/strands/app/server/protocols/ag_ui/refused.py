"""Remembers the messages that a thread must go on without.

A client keeps a message whose run failed, and sends it with every later one. The failed turn saved
nothing, and may have been the first, so digests of such messages are kept beside the session.
"""

from collections.abc import Iterable

from app.server.protocols.ag_ui.thread import NOTES
from app.server.sessions.leases import Sessions
from app.server.sessions.views import Session
from app.server.stores.contract import POINTERS, Key
from app.server.web.requests import digest

LASTING = {"context_overflow", "guardrail_tripped", "session_full"}
"""Errors that the same text would meet again."""
REMEMBERED = 256


async def read(sessions: Sessions, thread: Key) -> set[str]:
    key = _key(thread)
    entry = Session(sessions.store, sessions.cache, key, await sessions.store.head(key))
    return set(entry.head.notes.get(NOTES, ()))


async def add(sessions: Sessions, thread: Key, fingerprints: Iterable[str]) -> None:
    async with sessions.hold(_key(thread)) as entry:
        known = dict.fromkeys((*entry.head.notes.get(NOTES, ()), *fingerprints))
        entry.head.notes[NOTES] = [*known][-REMEMBERED:]
        await entry.save({}, release=True)


def _key(thread: Key) -> Key:
    return Key(thread.user, f"{NOTES}:{digest(thread.session_id)}", POINTERS)
