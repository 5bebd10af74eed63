"""One session, as read from the store and written back to it."""

import asyncio
import sys
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile
from typing import Any

from ..core.errors import ApiError, InterruptedTurnError, NoSessionError, SessionFullError
from ..core.settings import Settings
from ..stores.cache import Cache
from ..stores.contract import Change, Key, Lease, Store
from ..stores.tags import joined
from ..window.messages import Media
from .formats import (
    Ending,
    Failure,
    Head,
    Record,
    decode,
    encode,
    ending_name,
    file_name,
    record_name,
    snapshot_name,
)
from .notes import in_runs

EXPIRED = "Older turns of this session have expired from its store, and are left out."


def now() -> int:
    return time.time_ns() // 1000


class Session:
    """A view of a session. One that does not exist yet has `head.turn == 0`."""

    def __init__(self, store: Store, cache: Cache[Any], key: Key, head: bytes | None) -> None:
        self.key = key
        self.head = Head() if head is None else decode(Head, head)
        self.store = store
        self.cache = cache
        self.warnings: list[str] = []
        """For whoever is shown a `conversation` that has been read."""

    async def records(self, turns: Iterable[int]) -> list[Record]:
        """Raises NoSessionError if one has been erased."""
        turns = list(turns)
        parts = await self._parts_of(turns)
        return [await self._record(turn, parts) for turn in turns]

    async def conversation(self, tip: int, limit: int = sys.maxsize) -> list[Record]:
        """The last turns that lead to `tip`, oldest first, without those that were dropped."""
        path: list[Record] = []
        read = range(0)
        while tip and len(path) < limit:
            if tip not in read:
                read = range(tip, max(0, tip - limit + len(path)), -1)
                parts = await self._parts_of([it for it in read if not self.head.is_erased(it)])
            path.append(await self._record(tip, parts))
            tip = path[-1].parent
        if path and path[-1].expired:
            self.warnings = path.pop().warnings
        return path[::-1]

    async def interrupt(self, at: int) -> None:
        """Show the turn that the head names as one whose process died. Nothing is written."""
        if attempt := self.head.running:
            begun = (await self.parts(attempt.part_names[:1])).values()
            if begun and attempt.is_resumable:  # an imported one has no such part
                return
            notes = {}
            with suppress(ApiError):  # a damaged one must not hold up the next turn
                notes = decode(Record, next(iter(begun), None)).notes
            failure = Failure.of(attempt, InterruptedTurnError(), at, notes=notes)
            self.head.running, self.head.last_error = None, failure

    def may_expire(self, turn: int = 1) -> bool:
        """Whether a part that this turn wrote can be missing without being damaged."""
        return self.store.expires or turn <= self.head.expired

    async def _parts_of(self, turns: list[int]) -> dict[str, bytes]:
        ended = self.head.endings.keys() & turns
        parts = await self.parts([*map(record_name, turns), *map(ending_name, ended)])
        await self.note_expired(turns, parts)
        return parts

    async def note_expired(self, turns: list[int], parts: dict[str, bytes]) -> None:
        """The oldest of these turns, if `parts` lacks them and the store drops what is old."""
        oldest = takewhile(lambda turn: record_name(turn) not in parts, sorted(turns))
        if self.store.expires and (last := max(oldest, default=0)) > self.head.expired:
            await self._check_not_erased(last)
            self.head.expired = last

    async def _check_not_erased(self, turn: int) -> None:
        """A reader with no lease can race with a delete."""
        stored = await self.store.head(self.key)
        head = Head() if stored is None else decode(Head, stored)
        if head.incarnation != self.head.incarnation or head.is_erased(turn):
            raise NoSessionError

    async def _record(self, turn: int, parts: dict[str, bytes]) -> Record:
        if (data := parts.get(record_name(turn))) is None:
            if turn <= self.head.expired and not self.head.is_erased(turn):
                return Record(turn=turn, expired=True, warnings=[EXPIRED])
            await self._check_not_erased(turn)
        record = decode(Record, data)
        if ending := parts.get(ending_name(turn)):
            record.ending = decode(Ending, ending)
            record.tool_files += record.ending.files
        return record

    async def files(self, file_ids: Iterable[str]) -> dict[str, Media]:
        """Those that the session has."""
        names = {file_name(name): name for name in file_ids if name in self.head.files}
        parts = await self.parts(list(names))
        return {names[name]: decode(Media, data) for name, data in parts.items()}

    async def parts(self, names: list[str]) -> dict[str, bytes]:
        return await self.store.read(self.key, names) if names else {}


class HeldSession(Session):
    """A session under lease. Change `head`, then `save`."""

    def __init__(self, store: Store, cache: Cache[Any], lease: Lease, limits: Settings) -> None:
        super().__init__(store, cache, lease.key, lease.head)
        self._limits = limits
        # The memory store would drop a session that is larger than its cache.
        self._capacity = sys.maxsize if store.durable else cache.max_bytes
        self.released = False
        self.certain = True
        """False once a write has failed, which may have landed or ended the lease."""
        self._lease = lease
        self._stored = lease.head
        self._writing = asyncio.Lock()
        self._attempts = set(self.head.running.part_names) if self.head.running else set()
        self._drop: list[str] = []
        self._put: dict[str, bytes] = {}
        self._kept: dict[str, bytes | None] = {}

    @property
    def max_bytes(self) -> int:
        return min(self._limits.max_session_bytes, self._capacity - sum(self.head.files.values()))

    @property
    def max_file_bytes(self) -> int:
        return min(self._limits.max_session_file_bytes, self._capacity // 2)

    def add_file(self, file_id: str, stored: bytes) -> None:
        """It is written with the next `save`."""
        self.head.files[file_id] = len(stored)
        self._put[file_name(file_id)] = stored

    def keep(self, name: str, data: bytes) -> None:
        """A feature's part, for the next `save` or `annotate`. It takes none of the session's room.

        So the memory store may drop it, as AgentCore Memory does any old part.
        """
        self.head.note_kept(name, on=True)
        self._kept[name] = data

    def discard(self, name: str) -> None:
        self.head.note_kept(name, on=False)
        self._kept[name] = None

    def end_pause(self, turn: int, ending: Ending) -> None:
        """With the next `save`, the turn waits no more, and a prompt can follow it."""
        head, stored = self.head, encode(ending)
        head.size += len(stored) - head.endings.get(turn, 0)
        head.endings[turn], head.checkpoints[turn].paused = len(stored), False
        self._put[ending_name(turn)] = stored

    def drop_ending(self, turn: int) -> None:
        if turn in self.head.endings:
            self.drop(ending_name(turn), self.head.endings.pop(turn))

    def revert(self) -> None:
        """Forget what has been changed since the last write."""
        if self._stored is not None:
            vars(self.head).update(vars(decode(Head, self._stored)))
        else:
            self.head.adopt(Head())
        self._drop, self._put, self._kept = [], {}, {}

    def drop(self, name: str, size: int = 0) -> None:
        """A part goes with the next `save`. `size` is its share of the head's."""
        self.head.size -= size
        self._drop.append(name)

    def drop_checkpoint(self, turn: int) -> None:
        self.head.retire(turn)
        self.drop_unused_snapshots()

    def drop_unused_snapshots(self) -> None:
        for stretch in self.head.sweep():
            self.head.size -= stretch.size
            self._drop += map(snapshot_name, in_runs(stretch.turns))

    async def save(self, put: Mapping[str, bytes], *, release: bool) -> None:
        """After a SessionFullError, it may be tried again with more dropped."""
        async with self._writing:
            head, added = self.head, sum(map(len, put.values()))
            head.size += added
            head.updated_at = max(now(), head.updated_at + 1)
            if has_turn := record_name(head.turn) in put:  # so it is no longer an attempt
                head.running = head.last_error = None
            change = self._change(head, {**put, **self._put}, self._drop)
            room = self.max_bytes if has_turn else self._capacity - sum(head.files.values())
            if change.put and head.size + len(change.head) > room:
                head.size -= added
                raise SessionFullError
            await self._write(change, release)
            self._drop, self._put = [], {}
        if release and not put:  # it was held to take something out
            await self.store.scrub()

    async def release(self) -> None:
        if not self.released:
            await self.store.release(self._lease)
            self.released = True

    async def confirm(self) -> None:
        """Raises unless the store answers, and the lease is still this one."""
        await self.store.head(self.key)
        await self.store.renew(self._lease)

    async def annotate(
        self,
        put: Mapping[str, bytes] | None = None,
        *,
        release: bool = False,
        flush: bool = True,
        **fields: Any,
    ) -> None:
        """Write these fields, the agent, tags and features' parts, and no other change."""
        async with self._writing:
            if self.released:
                return
            new = Head(incarnation=self.head.incarnation, updated_at=now())
            stored = new if self._stored is None else decode(Head, self._stored)
            head = stored.model_copy(update=fields)
            head.assign(self.head.agent, self.head.apart)
            head.adopt(self.head)
            change = replace(self._change(head, put or {}, []), flush=flush)
            added = sum(map(len, change.put.values())) + len(change.head)
            if head.size + sum(head.files.values()) + added > self._capacity:
                raise SessionFullError
            vars(self.head).update(fields)
            self._attempts.update(change.put)
            await self._write(change, release)

    def _change(self, head: Head, put: Mapping[str, bytes], drop: list[str]) -> Change:
        over = self._attempts - set(head.running.part_names if head.running else ())
        return Change(encode(head), head.updated_at, put, [*drop, *over], tags=joined(head.tags))

    async def _write(self, change: Change, release: bool) -> None:
        kept = dict(self._kept)  # more may come during the write
        if kept:
            spare = {name: data for name, data in kept.items() if data is not None}
            drop = [*change.drop, *(kept.keys() - spare.keys())]
            change = replace(change, put={**change.put, **spare}, drop=drop, spare=spare)
        self.certain = False
        await self.store.commit_surely(self._lease, change, release, record_name(self.head.turn))
        self.certain, self.released, self._stored = True, release, change.head
        self._attempts.difference_update(change.drop)
        for name, data in kept.items():
            if name in self._kept and self._kept[name] is data:
                del self._kept[name]
