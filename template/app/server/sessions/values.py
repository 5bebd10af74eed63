"""Small values by key, such as pointers, signals and counters. They are no sessions."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ..stores.contract import Key

if TYPE_CHECKING:
    from .leases import Sessions

Value = dict[str, Any]


class Values:
    def __init__(self, sessions: "Sessions") -> None:
        self._sessions = sessions

    async def get(self, key: Key) -> Value | None:
        found = await self._sessions.find(key)
        return found.head.notes if found else None

    async def update(
        self, key: Key, change: Callable[[Value | None], Value | None]
    ) -> Value | None:
        """Atomic across replicas. None deletes, and any other value starts its retention anew.

        `change` is called again if another wrote first, so it must do nothing else.
        """
        async with self._sessions.hold(key) as held:
            value = change(held.head.notes if held.head.updated_at else None)
            if value is not None:
                held.head.notes = value
                await held.save({}, release=True)
            elif held.head.updated_at:
                await self._sessions.discard(key)
            return value
