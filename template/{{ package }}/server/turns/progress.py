"""Passes on what tools report, at a rate that a turn's feed can hold."""

import asyncio
import threading
from collections.abc import Callable

from ..adapters.reply import encodable
from ..core.events import Progress

AT_ONCE = 100  # reports of one turn. After them, each call's latest goes out now and then.
SECONDS = 0.25
LENGTH = 500


class Throttle:
    def __init__(self, send: Callable[[Progress], None], loop: asyncio.AbstractEventLoop) -> None:
        self._send = send
        self._loop = loop
        self._lock = threading.Lock()
        self._count = 0
        self._latest: dict[str, Progress] = {}

    def report(self, call_id: str, message: str) -> None:
        """From any thread."""
        event = Progress(call_id, encodable(str(message)[:LENGTH]))
        with self._lock:
            self._count += 1
            if self._count <= AT_ONCE:
                self._send(event)
                return
            if not self._latest:
                self._loop.call_soon_threadsafe(self._loop.call_later, SECONDS, self.flush)
            self._latest[call_id] = event

    def flush(self) -> None:
        with self._lock:
            events, self._latest = self._latest.values(), {}
        for event in events:
            self._send(event)
