"""Reads, follows and renames a session whose turn another process runs."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import suppress

from ...core.errors import ApiError, NoSessionError, StoreUnavailableError, TurnCancelledError
from ...core.events import Event
from ...sessions.formats import Attempt, Record, decode
from ...sessions.repository import Sessions
from ...sessions.views import Session
from ...stores.contract import Key
from ..feed import KEEPALIVE_SECONDS
from ..scheduler import DELETED, Scheduler
from ..watching import POLL_SECONDS, Ended, Followed, Watcher
from . import signals
from .journal import Batch

CHECK_SECONDS = 1


class SharedWatcher(Watcher):
    async def rename(self, key: Key, title: str) -> None:
        """A turn may hold the session for an hour, so its process is asked to do it."""
        if await self._try_rename(first := await self.look(key), title):
            return
        await signals.send(self._sessions, key, {"title": title})
        try:
            while not await self._try_rename(seen := await self.look(key), title):
                if seen.head.title != first.head.title:  # another rename came after this one
                    return
                await asyncio.sleep(POLL_SECONDS)
        finally:
            await _withdraw(self._sessions, key, "title")

    async def _settle(self, key: Key, attempt: Attempt) -> Session | None:
        """A silent process may only be frozen, so it keeps its lease while its turn has time."""
        session = await self._sessions.find(key) if attempt.is_resumable else None
        if session and await session.parts(attempt.part_names[:1]):
            return session
        ended = await self._sessions.store.abandoned_at(key)
        is_over = ended is not None and time.time() - ended > self._turns.longest_seconds
        session = await (super()._settle(key, attempt) if is_over else self._sessions.find(key))
        if ended and session and session.head.running and session.head.running.id == attempt.id:
            await session.interrupt(int(ended * 1e6))
        return session

    async def _elsewhere(self, session: Session, attempt: Attempt) -> Followed | None:
        opening = await self.opening(session, attempt)
        if opening is None:
            return None
        return Elsewhere(self, self._sessions, self._turns, session.key, opening)


class Elsewhere:
    """A turn that another process runs."""

    def __init__(
        self, watcher: Watcher, sessions: Sessions, turns: Scheduler, key: Key, record: Record
    ) -> None:
        self.record = record
        self.error: ApiError | None = None
        self._watcher, self._sessions, self._turns, self._key = watcher, sessions, turns, key
        self._checked = self._reached = time.monotonic()
        self._batches = 0

    async def follow(self, position: int = 0) -> AsyncIterator[list[tuple[int, Event]]]:
        try:
            await signals.send(self._sessions, self._key, {"join": self.record.attempt})
            count, heard = 0, time.monotonic()
            while not isinstance(events := await self._poll(), Ended):
                fresh = [each for each in enumerate(events, count) if each[0] >= position]
                count += len(events)
                if fresh or time.monotonic() > heard + KEEPALIVE_SECONDS:
                    heard = time.monotonic()
                    yield fresh
                await asyncio.sleep(POLL_SECONDS)
            ended = events
        except NoSessionError:
            self.error = TurnCancelledError(DELETED)
            with suppress(ApiError):
                await _withdraw(self._sessions, self._key, "join")
            return
        except ApiError as error:
            self.error = error
            return
        self.record, self.error = ended.record, ended.error
        async for batch in ended.follow(max(position, count)):
            yield batch

    async def _poll(self) -> list[Event] | Ended:
        """The turn may outlast an outage of the store, so that is no ending to report."""
        try:
            news = await self._news()
        except StoreUnavailableError:
            if not self._turns.may_outlast_outage(self._reached):
                raise
            await asyncio.sleep(CHECK_SECONDS)
            return []
        self._reached = time.monotonic()
        return news

    async def _news(self) -> list[Event] | Ended:
        session = await self._read()
        if not (running := self._running(session)):
            await _withdraw(self._sessions, self._key, "join")
            return await self._ending(session)
        names = running.part_names[self._batches + 1 :]
        parts = await session.parts(names)
        if len(parts) < len(names):  # the turn has just ended
            return []
        self._batches += len(names)
        return [event for name in names for event in decode(Batch, parts[name]).events]

    async def _read(self) -> Session:
        """Finding out whether the turn is alive takes more calls, so that is done less often."""
        if time.monotonic() < self._checked + CHECK_SECONDS:
            return await self._sessions.read(self._key)
        self._checked = time.monotonic()
        return await self._watcher.look(self._key)

    def _running(self, session: Session) -> Attempt | None:
        running = session.head.running
        return running if running and running.id == self.record.attempt else None

    async def _ending(self, session: Session) -> Ended:
        head = session.head
        if head.last_error and head.last_error.attempt.id == self.record.attempt:
            return Ended(self.record, head.last_error.as_error())
        if head.turn >= self.record.turn:
            [record] = await session.records([self.record.turn])
            if record.attempt == self.record.attempt:
                return Ended(record)
        message = "The turn failed and was not saved, and another has begun since."
        return Ended(self.record, ApiError("turn_failed", message))


async def _withdraw(sessions: Sessions, key: Key, name: str) -> None:
    """A signal that came too late for its turn."""
    if not ((session := await sessions.find(key)) and session.head.running):
        await signals.take(sessions, key, name)
