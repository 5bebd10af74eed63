"""Sends replies, streams and errors, and notices when their client has gone."""

import asyncio
import json
from collections.abc import AsyncGenerator, Iterator, Mapping
from contextlib import aclosing, contextmanager, suppress
from typing import Any

from fastapi import Request, Response
from starlette.types import Receive, Scope, Send

from ..core.errors import ApiError, TurnCancelledError
from ..turns.turn import HandedOverError, Turn

KEEPALIVE = b": keep-alive\n\n"
STALLED_SECONDS = 60
WRITE_BYTES = 65536
_to_json = json.JSONEncoder(separators=(",", ":")).encode


def particulars(error: ApiError, request_id: str) -> dict[str, Any]:
    """What follows an error's code and message, in every shape."""
    calls = {"tool_calls": error.tool_calls} if error.tool_calls else {}
    return {"request_id": request_id, **calls}


def session_header(session_id: str) -> dict[str, str]:
    if session_id != session_id.strip():  # a header would drop the spaces, and name another
        return {}
    # Starlette writes headers as Latin-1, so this puts the id's UTF-8 on the wire.
    return {"X-Session-Id": session_id.encode().decode("latin-1")}


def data_frame(value: Any) -> bytes:
    # ASCII only: some clients split lines on U+2028 and its kin.
    return b"data: %b\n\n" % _to_json(value).encode()


@contextmanager
def attached(request: Request, turn: Turn | None) -> Iterator[None]:
    """While inside, a client that leaves cancels its turn, if AGENT_ON_DISCONNECT says so."""
    if not turn or turn.background or request.app.state.server.settings.on_disconnect == "finish":
        yield
        return

    async def watch() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass
        turn.stop(TurnCancelledError("The client left"))

    watcher = asyncio.create_task(watch())
    try:
        yield
    finally:
        watcher.cancel()


class EventStream(Response):
    """Server-sent events about a turn. A reader that stalls is dropped; the turn never waits."""

    media_type = "text/event-stream"

    def __init__(
        self,
        turn: Turn | None,
        frames: AsyncGenerator[bytes, None],
        headers: Mapping[str, str] | None = None,
        is_last: bool = True,
    ) -> None:
        """`turn` is None for a reader that only joined it. Unless `is_last`, others may follow."""
        self._turn = turn
        self._last = turn if is_last else None
        self._frames = frames
        self.status_code, self.background = 200, None
        self.init_headers(
            {"Cache-Control": "no-cache", "X-Accel-Buffering": "no", **(headers or {})}
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # These break the connection, which tells a client to join again. A timeout is an OSError.
        with attached(Request(scope, receive), self._turn), suppress(OSError, HandedOverError):
            await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
            unsent = b""
            async with aclosing(self._frames):
                async for frame in self._frames:
                    if not self._turn and await Request(scope, receive).is_disconnected():
                        return
                    unsent += frame
                    # Once the turn has ended nothing more is awaited, so one write does for all.
                    if not (self._last and self._last.done) or len(unsent) > WRITE_BYTES:
                        await _write(send, unsent, more=True)
                        unsent = b""
            await _write(send, unsent, more=False)


async def _write(send: Send, body: bytes, *, more: bool) -> None:
    async with asyncio.timeout(STALLED_SECONDS):
        await send({"type": "http.response.body", "body": body, "more_body": more})
