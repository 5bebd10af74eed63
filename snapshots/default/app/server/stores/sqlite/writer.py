"""The connection that writes. Writes that wait together share a transaction, and so its flush."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from sqlite3 import Connection
from typing import Any, TypeVar

from ...core.errors import ApiError
from ...core.settings import MIB
from .room import Room
from .worker import Call, Outcome, Worker

T = TypeVar("T")
MOST_BYTES = MIB


@dataclass
class Write:
    work: Callable[[Connection], Any]
    size: int
    flush: bool


class Writer(Worker):
    def __init__(self, path: Path, room: Room, flushes: bool) -> None:
        super().__init__(path)
        self._room, self._flushes, self._is_flushing = room, flushes, False
        if flushes:  # on macOS, a flush would stop at the disk's cache
            self._db.execute("PRAGMA fullfsync = ON")

    async def write(
        self,
        work: Callable[[Connection], T],
        size: int = 0,
        *,
        erases: bool = False,
        flush: bool = False,
        urgent: bool = False,
    ) -> T:
        """Run `work` atomically. It adds about `size` bytes, or refuses before it has written."""

        def alone(db: Connection) -> T:
            self._flush_next(flush)
            transact = partial(_transact, db, work)
            return self._room.erase(db, transact) if erases else self._room.add(db, size, transact)

        return await self.run(
            alone, urgent=urgent, share=None if erases else Write(work, size, flush)
        )

    def _take(self) -> list[Call]:
        calls = super()._take()
        room = MOST_BYTES - calls[0].share.size if calls and calls[0].share else -1
        while room >= 0 and (following := super()._take()):
            if not following[0].share or (room := room - following[0].share.size) < 0:
                self._calls.appendleft(following[0])
                break
            calls += following
        return calls

    def _answer(self, calls: list[Call]) -> list[Outcome]:
        if len(calls) > 1:
            refused = self._room.refused
            together = self._attempt(partial(self._together, calls), calls[-1].deadline)
            if not together.error:
                return list(together.result)
            if self._locked:
                return [together] * len(calls)
            self._room.refused = refused  # none is written, and each will fail or fit by itself
        return super()._answer(calls)

    def _together(self, calls: list[Call], db: Connection) -> list[Outcome]:
        def outcome(write: Write) -> Outcome:
            try:
                return Outcome(write.work(db))
            except ApiError as refusal:
                return Outcome(error=refusal)

        writes: list[Write] = [call.share for call in calls]
        self._flush_next(any(write.flush for write in writes))
        transact = partial(_transact, db, lambda _: list(map(outcome, writes)))
        return self._room.add(db, sum(write.size for write in writes), transact)

    def _flush_next(self, flush: bool) -> None:
        """A lease need not outlast a power cut."""
        if self._flushes and flush != self._is_flushing:
            self._db.execute(f"PRAGMA synchronous = {'FULL' if flush else 'NORMAL'}")
            self._is_flushing = flush


def _transact(db: Connection, work: Callable[[Connection], T]) -> T:
    with db:
        db.execute("BEGIN IMMEDIATE")
        return work(db)
