"""The HTTP under the SDK, which would end every call of a session when one loses its socket."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import httpx2
from mcp import MCPError

from ...core.errors import causes
from ...core.loopback import skips_proxy
from .config import Limits

GOODBYE_SECONDS = 5
POOL = httpx2.Limits(max_connections=None, max_keepalive_connections=20)
"""Each running call has a socket, and none waits for another's."""
UNREACHED = (httpx2.ConnectError, httpx2.ConnectTimeout)


@dataclass
class Delivery:
    """What became of the POSTs for one request. With none, as on stdio, nothing is proved."""

    sent: int = 0
    unreached: int = 0
    disowned: int = 0
    """Refused as those of a forgotten session are: with 404, or by many servers with 400."""
    status: int = 0
    failure: Exception | None = None

    @property
    def never_arrived(self) -> bool:
        return 0 < self.sent == self.unreached

    @property
    def was_disowned(self) -> bool:
        return 0 < self.sent == self.disowned

    def reason(self, error: BaseException) -> str:
        """Kinds only: the text may quote a url or header that holds a key."""
        if self.failure:
            return type(self.failure).__name__
        if self.status >= 300:
            return f"HTTP {self.status}"
        cause = next(each for each in causes(error) if not isinstance(each, BaseExceptionGroup))
        return f"MCP error {cause.code}" if isinstance(cause, MCPError) else type(cause).__name__


_DELIVERY: ContextVar[Delivery] = ContextVar("delivery")


@contextmanager
def delivering() -> Iterator[Delivery]:
    """The SDK sends each message in a copy of its sender's context."""
    token = _DELIVERY.set(delivery := Delivery())
    try:
        yield delivery
    finally:
        _DELIVERY.reset(token)


class HttpClient(httpx2.AsyncClient):
    """A network error becomes a 502, which fails only the request that met it."""

    def __init__(self, url: str, headers: dict[str, str], limits: Limits) -> None:
        direct = skips_proxy(httpx2.URL(url).host)
        super().__init__(
            headers={name.encode(): value.strip().encode() for name, value in headers.items()},
            timeout=httpx2.Timeout(limits.turn_seconds, connect=limits.connect_seconds),
            limits=POOL,
            transport=httpx2.AsyncHTTPTransport(limits=POOL) if direct else None,
        )

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        delivery = _DELIVERY.get(Delivery()) if request.method == "POST" else Delivery()
        delivery.sent += 1
        delivery.status, delivery.failure = 0, None
        try:
            async with asyncio.timeout(GOODBYE_SECONDS if request.method == "DELETE" else None):
                response = await super().send(request, **options)
                await _read_unless_events(response)
        except (httpx2.RequestError, TimeoutError) as error:
            delivery.unreached += isinstance(error, UNREACHED)
            delivery.failure = error
            return httpx2.Response(502, request=request)
        delivery.status = status = response.status_code
        delivery.sent -= status in (307, 308)  # it is counted where it arrives
        delivery.disowned += status in (400, 404) and "mcp-session-id" in request.headers
        return response


async def _read_unless_events(response: httpx2.Response) -> None:
    """The SDK survives only an event stream that breaks off."""
    if not response.headers.get("content-type", "").lower().startswith("text/event-stream"):
        try:
            await response.aread()
        finally:
            await response.aclose()
