"""Notes left for the process that holds a session, which looks for them twice a second.

It takes `join` and `title`. A queued turn leaves one under its own id, and takes that back itself.
"""

from ...sessions.repository import Sessions
from ...sessions.values import Value
from ...stores.contract import SIGNALS, Key


async def send(sessions: Sessions, key: Key, notes: Value) -> None:
    await sessions.values.update(key._replace(space=SIGNALS), lambda old: (old or {}) | notes)


async def take(sessions: Sessions, key: Key, *names: str) -> Value:
    """Returns them all, and takes away those with these names."""

    def rest(old: Value | None) -> Value | None:
        seen.update(old or {})
        return {name: note for name, note in (old or {}).items() if name not in names} or None

    seen = await sessions.values.get(key := key._replace(space=SIGNALS)) or {}
    if seen.keys() & names:
        await sessions.values.update(key, rest)
    return seen
