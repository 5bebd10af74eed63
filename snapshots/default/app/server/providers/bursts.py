"""Gives a framework as one piece the text that arrives within a twentieth of a second.

Each piece costs it a pass through its client and all its layers: most of a long reply's cost.
Neither the first piece nor one that follows a silence waits for others.
"""

import asyncio
import queue
import threading
import time
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import suppress
from functools import reduce
from operator import getitem
from typing import Any, Self

from ..window.messages import Json
from .contract import Framing

AHEAD = 256
GATHER_SECONDS = 0.05
READ_SECONDS = 0.005
"""How long a piece that is due waits for those that may be in the socket."""
BRISK = range(3, AHEAD)
"""Chunks in one step. With fewer a rest saves nothing, and with more the reader is behind."""
VARYING = ("obfuscation", "sequence_number", "usageMetadata", "p")
"""Padding and running counts, which a later event gives again."""


def next_due() -> float:
    """The same moment for all replies, so that the process wakes once for them all."""
    return ((time.monotonic() + READ_SECONDS) // GATHER_SECONDS + 1) * GATHER_SECONDS


class Arrivals:
    """A response's bytes, in each step all that have come."""

    def __init__(self, chunks: AsyncIterator[bytes]) -> None:
        self._queue: asyncio.Queue[bytes] = asyncio.Queue(AHEAD)
        self._ending: Exception | None = None
        self._ready = asyncio.Event()
        self._timer: asyncio.TimerHandle | None = None
        self._gathers_since: float | None = None
        self._due, self._is_brisk = 0.0, False
        self._reader = asyncio.create_task(self._read(chunks))

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> bytes:
        while not (self._ending or (self._ready.is_set() and self._queue.qsize())):
            self._ready.clear()
            try:
                await self._ready.wait()
            except asyncio.CancelledError:
                self._reader.cancel()
                raise
        found = [self._queue.get_nowait() for _ in range(self._queue.qsize())]
        if self._ending and not found:
            raise self._ending
        self._ready.clear()
        if self._timer:
            self._timer.cancel()
            self._timer = None
        if self._gathers_since is not None:
            # A rest delays the reply's end too, which a short one would show.
            is_long = time.monotonic() - self._gathers_since > GATHER_SECONDS
            self._due, self._is_brisk = next_due(), is_long and len(found) in BRISK
        return b"".join(found)

    def gather(self) -> None:
        """From now on, steps are GATHER_SECONDS apart, unless the response ends."""
        self._gathers_since, self._due = time.monotonic(), next_due()

    async def stop(self) -> None:
        if self._reader.cancel():
            await asyncio.wait([self._reader])

    async def _read(self, chunks: AsyncIterator[bytes]) -> None:
        try:
            while True:
                await self._queue.put(await anext(chunks))
                if (wait := self._due - time.monotonic()) <= 0 or self._queue.full():
                    self._ready.set()
                elif not self._timer:
                    if self._is_brisk:  # a rest, so that one read of the socket does for several
                        await asyncio.sleep(wait)
                        self._due, wait = 0.0, READ_SECONDS
                    self._timer = asyncio.get_running_loop().call_later(wait, self._ready.set)
        except Exception as ending:  # StopAsyncIteration, if all is well
            self._ending = ending
            self._ready.set()


class BlockingArrivals:
    """The rest of a blocking client's response, gathered alike by a thread that reads ahead."""

    def __init__(self, chunks: Iterator[bytes], close: Callable[[], None]) -> None:
        self._chunks, self._close = chunks, close
        self._queue: queue.SimpleQueue[bytes | Exception] = queue.SimpleQueue()
        self._ended, self._is_closed = threading.Event(), False
        self._reader = threading.Thread(target=self._read, daemon=True)

    def __iter__(self) -> Iterator[bytes]:
        self._reader.start()
        due = next_due()
        try:
            while True:
                self._ended.wait(due - time.monotonic())
                found = [self._queue.get()]
                found += [self._queue.get() for _ in range(self._queue.qsize())]
                due = next_due()
                yield b"".join(item for item in found if isinstance(item, bytes))
                if isinstance(found[-1], StopIteration):
                    return
                if isinstance(found[-1], Exception):
                    raise found[-1]
        finally:
            self._is_closed = True

    def close(self) -> None:
        """Closing under a read would block, so a reader does it, after its next chunk."""
        self._is_closed = True
        if not self._reader.ident:
            self._close()

    def _read(self) -> None:
        ending: Exception = ConnectionError("The response was closed.")
        try:
            while not self._is_closed:
                self._queue.put(next(self._chunks))
        except Exception as error:  # StopIteration, if all is well
            ending = error
        with suppress(Exception):
            self._close()
        self._queue.put(ending)
        self._ended.set()


def joined(
    frames: Sequence[tuple[bytes, Json | None]], path: Sequence[str | int], framing: Framing
) -> bytes:
    """Neighbours that differ only in the text at `path` become one."""
    if len(frames) == 1:
        return frames[0][0]
    runs: list[tuple[bytes, Json, list[str]]] = []
    for frame, event in frames:
        text = _swap(event, path, "")
        if event and text and runs and runs[-1][2] and _is_alike(runs[-1][1], event):
            runs[-1][2].append(text)
        else:
            runs.append((frame, event or {}, [text] if text else []))
    sent = []
    for frame, event, texts in runs:
        if len(texts) > 1:
            _swap(event, path, "".join(texts))
        sent.append(framing.join(event) if len(texts) > 1 else frame)
    return b"".join(sent)


def _is_alike(one: Any, other: Any) -> bool:
    if one == other:
        return True
    if not (isinstance(one, dict) and isinstance(other, dict)):
        return False
    names = (one.keys() | other.keys()).difference(VARYING)
    return all(_is_alike(one.get(name), other.get(name)) for name in names)


def _swap(event: Any, path: Sequence[str | int], text: str) -> str | None:
    try:
        holder = reduce(getitem, path[:-1], event)
        old, holder[path[-1]] = holder[path[-1]], text
    except (LookupError, TypeError):
        return None
    return old if isinstance(old, str) else None
