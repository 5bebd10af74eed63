"""Finds the session that holds a schedule or an event, of which DBOS knows only the id."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from ...sessions.lists import Tagged
from ...sessions.repository import Sessions
from ...sessions.views import HeldSession
from ...stores.contract import Key

PAGE = 200


class Directory:
    """Of the sessions that have a tag, and under the same name a note that has things by id."""

    def __init__(self, sessions: Sessions, name: str) -> None:
        self._sessions, self._name = sessions, name
        self._keys: dict[str, Key] = {}

    async def everything(self) -> list[Tagged]:
        found = [each async for each in self.scan()]
        self._keys = {name: each.key for each in found for name in self._ids(each)}
        return found

    async def locate(self, name: str) -> Key | None:
        if name in self._keys:
            return self._keys[name]
        for _ in range(2):  # a session that is saved meanwhile moves to a page that has been read
            async for each in self.scan():
                if name in self._ids(each):
                    return each.key
        return None

    async def scan(self, user: str | None = None) -> AsyncIterator[Tagged]:
        before = None
        while page := await self._sessions.tagged([self._name], PAGE, before, user):
            for each in page:
                yield each
            if len(page) < PAGE:
                return
            before = page[-1].position

    @asynccontextmanager
    async def held_if_idle(self, key: Key) -> AsyncIterator[HeldSession | None]:
        """Not one whose job waits for another process to go on with it."""
        async with self._sessions.hold_if_free(key) as held:
            stored = await self._sessions.find(key) if held else None
            yield None if stored and stored.head.running else held

    def _ids(self, each: Tagged) -> list[str]:
        return list(each.head.notes.get(self._name, ()))
