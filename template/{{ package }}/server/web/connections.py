"""Mends uvicorn's connections. They would wait for ever for a client that stops short of a whole
request, and drop the body of one that offers an upgrade, as Java's HttpClient does."""

import asyncio
from functools import cache, partial

from httptools import HttpParserError, HttpParserUpgrade, HttpRequestParser
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from ..core.settings import Settings, load_settings

_settings = cache(partial(load_settings, Settings))


class Connection(HttpToolsProtocol):
    """The clock stands while a request is being answered: `Boundary` times a body that is read."""

    _timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._close_in(_settings().request_timeout_seconds)

    def data_received(self, data: bytes) -> None:
        while data:
            fed, data = data, b""
            try:
                self.parser.feed_data(fed)
            except HttpParserError:
                self.send_400_response("Invalid HTTP request received.")
            except HttpParserUpgrade as upgrade:
                if self._declines_upgrade():
                    data = self._parse_anew() + fed[upgrade.args[0] :]
                elif self._should_upgrade():
                    self.handle_websocket_upgrade()

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._close_in(_settings().request_timeout_seconds)

    def on_headers_complete(self) -> None:
        if not self._declines_upgrade():
            super().on_headers_complete()
            self._close_in(None)

    def on_message_complete(self) -> None:
        if not self.parser.should_upgrade():
            super().on_message_complete()
            self._close_in(_settings().keep_alive_seconds)

    def on_response_complete(self) -> None:
        super().on_response_complete()
        is_idle, times = not self.cycle.more_body, _settings()
        self._close_in(times.keep_alive_seconds if is_idle else times.request_timeout_seconds)

    def timeout_keep_alive_handler(self) -> None:
        """Uvicorn's own clock, which any stray byte stops, is not used."""

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._close_in(None)

    def _close_in(self, seconds: float | None) -> None:
        if self._timer:
            self._timer.cancel()
        is_answering = self.cycle is not None and not self.cycle.response_complete
        if seconds and not (is_answering or self.transport.is_closing()):
            self._timer = self.loop.call_later(seconds, self.transport.close)

    def _declines_upgrade(self) -> bool:
        is_offered = self.parser.should_upgrade() and b"upgrade" in dict(self.headers)
        return is_offered and not self._should_upgrade()

    def _parse_anew(self) -> bytes:
        """Returns the head without its offer, since the parser skips the body after any."""
        method, version = self.parser.get_method(), self.parser.get_http_version().encode()
        self.parser = HttpRequestParser(self)
        self.parser.set_dangerous_leniencies(lenient_data_after_close=True)  # as uvicorn does
        fields = b"".join(b"%b: %b\r\n" % field for field in self.headers if field[0] != b"upgrade")
        return b"%b %b HTTP/%b\r\n%b\r\n" % (method, self.url, version, fields)
