"""Notes left for the process that holds a session, which looks for them twice a second."""

from typing import Any

from app.server.sessions.leases import Sessions
from app.server.stores.contract import Key

SPACE = "signals"


async def send(sessions: Sessions, key: Key, **notes: Any) -> None:
    async with sessions.hold(key._replace(space=SPACE)) as box:
        box.head.notes |= notes
        await box.save({}, release=True)


async def take(sessions: Sessions, key: Key) -> dict[str, Any]:
    if not await sessions.find(key := key._replace(space=SPACE)):
        return {}
    async with sessions.hold(key) as box:
        await sessions.delete(key)
        return box.head.notes
