"""Closes a connection whose client stops short of a whole request. Uvicorn would wait for ever."""

import asyncio
from functools import cache

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from ..core.settings import Settings, load_settings


@cache
def _timeout() -> float:
    return load_settings(Settings).request_timeout_seconds


class Connection(HttpToolsProtocol):
    """The clock stands while a request is being answered: `Boundary` times a body that is read."""

    _timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._close_in(_timeout())

    def on_headers_complete(self) -> None:
        super().on_headers_complete()
        self._close_in(None)

    def on_response_complete(self) -> None:
        super().on_response_complete()
        self._close_in(_timeout())

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._close_in(None)

    def _close_in(self, seconds: float | None) -> None:
        if self._timer:
            self._timer.cancel()
        is_answering = self.cycle is not None and not self.cycle.response_complete
        if seconds and not (is_answering or self.transport.is_closing()):
            self._timer = self.loop.call_later(seconds, self.transport.close)
