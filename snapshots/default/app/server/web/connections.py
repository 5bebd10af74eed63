"""Closes a connection whose client stops short of a whole request. Uvicorn would wait for ever."""

import asyncio
from functools import cache

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from ..core.settings import Settings, load_settings

GRACE_SECONDS = 1  # lets a route that is reading the body answer 408 first


@cache
def _timeout() -> float:
    return load_settings(Settings).request_timeout_seconds


class Connection(HttpToolsProtocol):
    _timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._start_clock()

    def on_headers_complete(self) -> None:
        super().on_headers_complete()
        self._start_clock(GRACE_SECONDS)

    def on_body(self, body: bytes) -> None:
        super().on_body(body)
        if self._is_answering():  # else a trickle that nobody reads could go on for ever
            self._start_clock(GRACE_SECONDS)

    def on_response_complete(self) -> None:
        super().on_response_complete()
        self._start_clock(GRACE_SECONDS if self._is_answering() else 0)

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._stop_clock()

    def handle_websocket_upgrade(self) -> None:
        super().handle_websocket_upgrade()
        self._stop_clock()

    def _is_answering(self) -> bool:
        return self.cycle is not None and not self.cycle.response_complete

    def _start_clock(self, grace: float = 0) -> None:
        self._stop_clock()
        if not self.transport.is_closing():
            self._timer = self.loop.call_later(_timeout() + grace, self._expire)

    def _stop_clock(self) -> None:
        if self._timer:
            self._timer.cancel()

    def _expire(self) -> None:
        cycle = self.cycle
        if self._is_answering() and (
            not cycle.more_body
            or cycle.waiting_for_100_continue
            or self.flow.read_paused
            or self.pipeline
        ):
            self._start_clock(GRACE_SECONDS)  # it is the client that waits for the server
        else:
            self.transport.close()  # after sending whatever is left of a reply
