"""Shares AGENT_MAX_RUNNING_TURNS between users. A session needs a slot to run a turn."""

import asyncio
from collections import Counter
from contextlib import suppress

from ..core.errors import ApiError
from ..stores.contract import Key

FULL = "The server is running all the turns it may (AGENT_MAX_RUNNING_TURNS)"
PATIENCE_SECONDS = 5.0


class Slots:
    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._held: Counter[str] = Counter()
        self._line: dict[Key, asyncio.Event] = {}
        self._overdue: set[Key] = set()

    def has_room_for(self, user: str) -> bool:
        """When all are taken, a user who has less than an equal share may wait for one."""
        if self._held.total() < self._limit:
            return True
        claims = self._held + Counter(key.user for key in self._line)
        return len(self._line) < self._limit and claims[user] * len({*claims, user}) < self._limit

    def join(self, key: Key) -> None:
        self._line[key] = asyncio.Event()
        self._admit()

    def leave(self, key: Key, *, rejoin: bool) -> None:
        """A session's next turn queues anew, or a stream of turns would keep the slot for ever."""
        self._overdue.discard(key)
        if not self._line.pop(key, None):
            self._held[key.user] -= 1
            if not self._held[key.user]:
                del self._held[key.user]
        if rejoin:
            self._line[key] = asyncio.Event()
        self._admit()

    async def wait(self, key: Key, seconds: float) -> None:
        if not (admitted := self._line.get(key)):
            return
        timer = asyncio.get_running_loop().call_later(PATIENCE_SECONDS, self._hurry, key)
        with suppress(TimeoutError):
            try:
                async with asyncio.timeout(seconds):
                    await admitted.wait()
            finally:
                timer.cancel()
        if not admitted.is_set():
            raise ApiError("busy", f"{FULL}. Try again shortly.")

    def _hurry(self, key: Key) -> None:
        if key in self._line:
            self._overdue.add(key)
            self._admit()

    def _admit(self) -> None:
        while key := self._next():
            self._held[key.user] += 1
            self._overdue.discard(key)
            self._line.pop(key).set()

    def _next(self) -> Key | None:
        taken = self._held.total()
        if taken < self._limit:
            return min(self._line, key=lambda key: self._held[key.user], default=None)
        # Running turns may last an hour, so a user with no slot is lent one beyond the limit.
        if taken <= self._limit + self._limit // 8:
            starved = (key for key in self._line if key in self._overdue)
            return next((key for key in starved if key.user not in self._held), None)
        return None
