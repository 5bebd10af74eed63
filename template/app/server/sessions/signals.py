"""Notes left for the process that holds a session, which looks for them twice a second."""

from typing import Any

from ..stores.contract import SIGNALS, Key
from .leases import Sessions


async def send(sessions: Sessions, key: Key, **notes: Any) -> None:
    async with sessions.hold(key._replace(space=SIGNALS)) as box:
        box.head.notes |= notes
        await box.save({}, release=True)


async def take(sessions: Sessions, key: Key) -> dict[str, Any]:
    if not await sessions.find(key := key._replace(space=SIGNALS)):
        return {}
    async with sessions.hold(key) as box:
        await sessions.delete(key)
        return box.head.notes
