"""What is saved of each step. A step has two moments, numbered in the order that they came in."""

import asyncio
import hashlib
import json
import time
import zlib
from collections.abc import Awaitable, Callable, Iterable
from concurrent.futures import Future
from dataclasses import dataclass, field
from itertools import count
from threading import RLock
from typing import Any

from ...core.errors import ApiError
from ..turn import Turn
from .errors import DivergedError
from .waiting import Home, wait

Json = dict[str, Any]
Save = Callable[[bytes], Awaitable[None]]
FORMAT = 1
TOKEN = "\\u0000token\\u0000"
"""In an entry's JSON, in place of the caller's."""
SHORTEST_TOKEN = 8
NEEDS_TOKEN = "its steps hold the caller's token, which is not stored. The caller must resume it."


@dataclass(eq=False)
class Recorded:
    """A step of an earlier run."""

    kind: str
    name: str
    id: str
    parent: int | None
    """The `start` of the tool that it ran inside."""
    digest: str
    """Of a tool's arguments, or of a model's messages."""
    start: int
    """For a model, that of its first words."""
    seconds: float
    """Into the run."""
    facts: Json
    end: int | None = None
    outcome: Json = field(default_factory=dict)
    children: list["Recorded"] = field(default_factory=list)
    is_claimed: bool = False
    is_dropped: bool = False
    """The code has changed, and it is to run again."""

    @property
    def moments(self) -> list[int]:
        return [self.start] if self.end is None else [self.start, self.end]

    def family(self) -> list["Recorded"]:
        return [self, *(each for child in self.children for each in child.family())]


class Entries:
    """Reads those that were saved, and saves new ones in order. Any thread may use it."""

    def __init__(self, turn: Turn, saved: Iterable[bytes], save: Save | None) -> None:
        self.home, self.lock = Home(), RLock()
        self._turn, self._save = turn, save
        token = json.dumps(turn.caller.token or "")[1:-1]
        self._token = token if len(token) >= SHORTEST_TOKEN else None
        self._writing, self._failure = asyncio.Lock(), list[Exception]()
        self._last: Future[None] | None = None
        self._began = time.monotonic()
        self.steps: dict[int, Recorded] = {}
        self.asides: list[Json] = []
        """What summaries have changed."""
        last = max((self._read(self._decode(entry)) for entry in saved), default=0)
        # An earlier run's last entry may be saved after this one has begun.
        self._moments = count(max(last + 1, time.time_ns() // 1000))
        for step in self.steps.values():
            if step.parent in self.steps:
                self.steps[step.parent].children.append(step)

    def moment(self) -> int:
        return next(self._moments)

    def add_step(self, **fields: Any) -> None:
        self.add(step=fields | {"seconds": round(time.monotonic() - self._began, 1)})

    def add(self, **entry: Any) -> None:
        if not self._save:
            return
        text = json.dumps(entry, separators=(",", ":"))
        text = text.replace(self._token, TOKEN) if self._token else text
        data = bytes([FORMAT]) + zlib.compress(text.encode(), 1)
        with self.lock:
            self._last = asyncio.run_coroutine_threadsafe(self._write(data), self.home.loop)

    async def saved(self) -> None:
        """Wait for all that has been added. Code that blocks the event loop cannot."""
        if self._last and self.home.goes_on:
            await wait(self._last)
        if self._failure:
            raise self._failure[0]

    async def _write(self, data: bytes) -> None:
        async with self._writing:
            try:
                if self._save and not (self._failure or self._turn.done):
                    await self._save(data)
            except Exception as error:
                self._failure.append(error)
                # The framework would take an exception for that of a tool, and go on.
                unknown = ApiError("turn_failed", "The turn failed: a step could not be saved.")
                self._turn.stop(error if isinstance(error, ApiError) else unknown)

    def _decode(self, data: bytes) -> Json:
        try:
            if data[0] != FORMAT:
                raise ValueError("another format")
            text = zlib.decompress(data[1:]).decode()
            if TOKEN in text and not self._token:
                self._turn.caller.need_token()
                raise DivergedError(NEEDS_TOKEN)
            return dict(json.loads(text.replace(TOKEN, self._token or "")))
        except (IndexError, ValueError, zlib.error):
            raise DivergedError("they are damaged, or from a newer server.") from None

    def _read(self, entry: Json) -> int:
        """Returns its last moment."""
        if "step" in entry:
            step = self.steps[entry["step"]["start"]] = Recorded(**entry["step"])
            return max(step.moments)
        if "ends" in entry and entry["ends"] in self.steps:
            step = self.steps[entry["ends"]]
            step.end, step.outcome = entry["at"], entry["outcome"]
        for start in entry.get("dropped", ()):
            self.steps.pop(start, None)
        self.asides += [entry["aside"]] if "aside" in entry else []
        return entry.get("at") or 0


def digest(value: Any) -> str:
    text = json.dumps(value, default=lambda each: type(each).__name__, skipkeys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:24]
