"""A turn's events, for any number of readers."""

import asyncio
import time
from collections.abc import AsyncIterator

from ..core.events import Event

KEEPALIVE_SECONDS = 15
BATCH = 256
GATHER_SECONDS = 0.01
"""Readers are woken at most this often, so that a burst of deltas costs one write."""


class Feed:
    """A reader holds only a position in the one list, so a slow one buffers nothing."""

    def __init__(self) -> None:
        self.closed = False
        self.events: list[Event] = []
        self._readers: set[asyncio.Future[bool]] = set()
        self._quiet_until = 0.0
        self._gathering: asyncio.TimerHandle | None = None

    def add(self, *events: Event) -> None:
        """With no event, it wakes the readers at once."""
        self.events += events
        if not events or (wait := self._quiet_until - time.monotonic()) <= 0:
            self._announce()
        elif not self._gathering:
            self._gathering = asyncio.get_running_loop().call_later(wait, self._announce)

    def close(self) -> None:
        self.closed = True
        self.add()

    async def follow(self, position: int = 0) -> AsyncIterator[list[Event]]:
        """Events in batches, until the feed closes. An empty batch asks for a keep-alive."""
        while position < len(self.events) or not self.closed:
            if batch := self.events[position : position + BATCH]:
                position += len(batch)
                yield batch
            elif not await self.changed():
                yield []

    async def changed(self) -> bool:
        """False if a keep-alive is due first. This runs for each write, so it is a bare future."""
        loop = asyncio.get_running_loop()
        reader: asyncio.Future[bool] = loop.create_future()
        self._readers.add(reader)
        timer = loop.call_later(KEEPALIVE_SECONDS, _wake, reader, False)
        try:
            return await reader
        finally:
            timer.cancel()
            self._readers.remove(reader)

    def _announce(self) -> None:
        if self._gathering:
            self._gathering.cancel()
        self._gathering = None
        if self.events:
            self._quiet_until = time.monotonic() + GATHER_SECONDS
        for reader in self._readers:
            _wake(reader, changed=True)


def _wake(reader: asyncio.Future[bool], changed: bool) -> None:
    if not reader.done():
        reader.set_result(changed)
