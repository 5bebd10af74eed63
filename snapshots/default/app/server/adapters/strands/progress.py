"""What a generator tool yields, as progress."""

import asyncio
from collections.abc import Callable
from typing import Any

WAIT_SECONDS = 0.05


class Yields:
    """The last is the result, which no client may see before the owner's filters have. So each
    waits a moment, to see whether the tool ends."""

    def __init__(self, report: Callable[[Any], None]) -> None:
        self._report = report
        self._waiting: list[Any] = []
        self._has_helper = False
        self._timer: asyncio.TimerHandle | None = None

    def take(self, event: Any) -> None:
        if self._timer:
            self._timer.cancel()
        if event.get("type") != "tool_stream":
            self._waiting.clear()
            return
        self._send()
        data = event["tool_stream_event"]["data"]
        if not self._is_helpers(data):
            self._waiting.append(data)
            self._timer = asyncio.get_running_loop().call_later(WAIT_SECONDS, self._send)

    def _is_helpers(self, data: Any) -> bool:
        """A helper's events come this way too, from its first on. Its words are not the user's."""
        self._has_helper |= isinstance(data, dict) and "init_event_loop" in data
        return self._has_helper and not isinstance(data, str)

    def _send(self) -> None:
        while self._waiting:
            self._report(self._waiting.pop())
