"""Erases all that is stored about one user."""

from typing import NamedTuple

from ..core.errors import ApiError
from ..stores.contract import MEMORY, SESSIONS, SIGNALS, Key, Store, memory_key
from .repository import Sessions

ROUNDS = 10


class Erased(NamedTuple):
    sessions: int
    memory: bool


async def erase_user(sessions: Sessions, user: str) -> Erased | None:
    """It stops their running turns. None if there was nothing."""
    store = sessions.store
    # First, so that nothing of a feature's starts another turn.
    had_more = [await each.erase_user(user) for each in sessions.dependents]
    keys: set[Key] = set()
    # A turn that comes meanwhile can copy what is not erased yet, so go on until none is saved.
    for _ in range(ROUNDS):
        found = [key async for key in store.keys(unwritten=True) if key.user == user]
        keys.update(found)
        # Signals first, since a queued turn may learn of the delete from them.
        found.sort(key=lambda key: (key.space != SIGNALS, key.space == MEMORY))
        if not any([await _erase(store, key) for key in found]):
            break
    else:
        raise ApiError("busy", f"{user} keeps writing. Revoke their access, and run this again.")
    for key in keys:
        sessions.cache.pop(key)
    had_more += [await each.erase_user(user) for each in sessions.dependents]
    await store.erase_remains(user)
    if not (keys or any(had_more)):
        return None
    return Erased(sum(key.space == SESSIONS for key in keys), memory_key(user) in keys)


async def _erase(store: Store, key: Key) -> bool:
    """Whether anything had been written."""
    await store.cancel(key)  # so that nothing is, between the next two lines
    was_written = await store.head(key) is not None
    await store.delete(key)
    return was_written
