"""Lets a blocking tool's own event loop use the model client that the whole process shares.

The client's connections belong to the server's loop, so the request is sent and read there.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any, TypeVar

from ..core.context import on_tool_thread

T = TypeVar("T")


async def sent_from(
    home: asyncio.AbstractEventLoop, send: Callable[[Any], Awaitable[Any]], request: Any
) -> Any:
    """An httpx response, or as much of one as the transport reads."""
    # An async tool that calls a helper without `await` stops the loop, and would wait for itself.
    if asyncio.get_running_loop() is home or not on_tool_thread():
        return await send(request)
    request.headers["connection"] = "close"  # the client may be the tool's own, and end with it
    return _Relayed(home, await _on(home, send(request)))


class _Relayed:
    def __init__(self, home: asyncio.AbstractEventLoop, response: Any) -> None:
        self.status_code, self.headers = response.status_code, response.headers
        self._home, self._response = home, response

    async def aiter_bytes(self) -> AsyncIterator[bytes]:
        chunks = self._response.aiter_bytes()
        while (chunk := await _on(self._home, anext(chunks, None))) is not None:
            yield chunk

    async def aclose(self) -> None:
        await _on(self._home, self._response.aclose())


async def _on(loop: asyncio.AbstractEventLoop, work: Awaitable[T]) -> T:
    async def run() -> T:
        return await work

    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(run(), loop))
