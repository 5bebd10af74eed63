"""Gives a framework as one piece the text that has arrived while it was busy.

Each piece costs it a pass through its client and all its layers: most of a long reply's cost.
Nothing waits for more to come, so an idle server passes on each piece as it is.
"""

import asyncio
from collections.abc import AsyncIterator, Sequence
from functools import reduce
from operator import getitem
from typing import Any, Self

from ..window.messages import Json
from .contract import Framing

AHEAD = 256
VARYING = {"obfuscation": None, "sequence_number": None}


class Arrivals:
    """A response's bytes, in each step all that have come."""

    def __init__(self, chunks: AsyncIterator[bytes]) -> None:
        self._queue: asyncio.Queue[bytes | Exception] = asyncio.Queue(AHEAD)
        self._ending: Exception | None = None
        self._reader = asyncio.create_task(self._read(chunks))

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> bytes:
        found: list[bytes] = []
        while not (self._ending or (found and self._queue.empty())):
            try:
                item = await self._queue.get()
            except asyncio.CancelledError:
                self._reader.cancel()
                raise
            if isinstance(item, Exception):
                self._ending = item
            else:
                found.append(item)
        if self._ending and not found:
            raise self._ending
        return b"".join(found)

    async def stop(self) -> None:
        if self._reader.cancel():
            await asyncio.wait([self._reader])

    async def _read(self, chunks: AsyncIterator[bytes]) -> None:
        try:
            while True:
                await self._queue.put(await anext(chunks))
        except Exception as ending:  # StopAsyncIteration, if all is well
            await self._queue.put(ending)


def joined(
    frames: Sequence[tuple[bytes, Json | None]], path: Sequence[str | int], framing: Framing
) -> bytes:
    """Neighbours that differ only in the text at `path` become one."""
    if len(frames) == 1:
        return frames[0][0]
    runs: list[tuple[bytes, Json, list[str]]] = []
    for frame, event in frames:
        text = _swap(event, path, "")
        if event and text and runs and runs[-1][2] and runs[-1][1] | VARYING == event | VARYING:
            runs[-1][2].append(text)
        else:
            runs.append((frame, event or {}, [text] if text else []))
    sent = []
    for frame, event, texts in runs:
        if len(texts) > 1:
            _swap(event, path, "".join(texts))
        sent.append(framing.join(event) if len(texts) > 1 else frame)
    return b"".join(sent)


def _swap(event: Any, path: Sequence[str | int], text: str) -> str | None:
    try:
        holder = reduce(getitem, path[:-1], event)
        old, holder[path[-1]] = holder[path[-1]], text
    except (LookupError, TypeError):
        return None
    return old if isinstance(old, str) else None
