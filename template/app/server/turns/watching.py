"""A session's turns as any process sees them: whether one runs, its events, and how it ended."""

import asyncio
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Protocol

from ..core.errors import ApiError, NoSessionError, StoreUnavailableError, TurnCancelledError
from ..core.events import Event
from ..sessions import signals
from ..sessions.formats import Attempt, Record, decode
from ..sessions.leases import Sessions
from ..sessions.views import Session
from ..stores.contract import Key
from . import shapes
from .feed import KEEPALIVE_SECONDS
from .journal import Batch
from .scheduler import Scheduler

POLL_SECONDS = 0.05
CHECK_SECONDS = 1


class Followed(Protocol):
    """A turn in this process or another, running or ended."""

    record: Record
    """As it began, and once `follow` has ended, as it was saved."""
    error: ApiError | None

    def follow(self, position: int = 0) -> AsyncIterator[list[tuple[int, Event]]]:
        """Batches of events with their positions. An empty one asks for a keep-alive."""


@dataclass
class Ended:
    record: Record
    error: ApiError | None = None

    async def follow(self, position: int = 0) -> AsyncIterator[list[tuple[int, Event]]]:
        if events := [each for each in shapes.numbered(self.record) if each[0] >= position]:
            yield events


class Watcher:
    def __init__(self, sessions: Sessions, turns: Scheduler) -> None:
        self._sessions = sessions
        self._turns = turns

    async def look(self, key: Key) -> Session:
        """The session, with a `running` in its head only if that turn is alive."""
        session, here = await self._sessions.find(key), self._turns.running(key)
        if here and (
            attempt := here.turn.attempt
        ):  # which a store that only this process uses is not told of
            session = session or Session(self._sessions.store, self._sessions.cache, key, None)
            if attempt.turn > session.head.turn:
                session.head.running, session.head.title = attempt, here.title
        elif session and session.head.running:
            session = await self._settle(key, session.head.running)
        if not session:
            raise NoSessionError
        return session

    async def opening(self, session: Session, attempt: Attempt) -> Record | None:
        """The running turn's record as it began. None if the turn has just ended."""
        if (here := self._turns.running(session.key)) and here.turn.record.attempt == attempt.id:
            return here.turn.record
        data = await session.parts(attempt.part_names[:1])
        return next((decode(Record, part) for part in data.values()), None)

    async def join(self, key: Key, number: int | None = None, attempt: str = "") -> Followed:
        """The saved turn with this number and attempt if there is one, or else the latest."""
        while True:
            session = await self.look(key)
            head = session.head
            if number and number <= head.turn and not head.is_erased(number):
                [record] = await session.records([number])
                if record.attempt == attempt:
                    return Ended(record)
            if not head.running:
                return await _outcome(session)
            if here := self._turns.running(key):
                return here.join()
            if opening := await self.opening(session, head.running):
                return Elsewhere(self, self._sessions, self._turns, key, opening)
            await asyncio.sleep(POLL_SECONDS)

    async def rename(self, key: Key, title: str) -> None:
        """A turn may hold the session for an hour, so its process is asked to do it."""
        asked = None
        while (head := (await self.look(key)).head).title != title:
            if (here := self._turns.running(key)) and here.is_open:
                return await here.rename(title)
            async with self._sessions.hold_if_free(key) as session:
                if session and session.head.incarnation == head.incarnation:
                    await session.annotate(release=True, title=title, renamed=True)
                    break
            if asked is None and self._sessions.store.shared:
                await signals.send(self._sessions, key, title=title)
                asked = head.title
            elif asked not in (None, head.title):  # another rename came after this one
                return
            await asyncio.sleep(POLL_SECONDS)
        if asked is not None and not (await self.look(key)).head.running:
            await signals.take(self._sessions, key)

    async def _settle(self, key: Key, attempt: Attempt) -> Session | None:
        """A silent process may only be frozen, so it keeps its lease while its turn has time."""
        ended = await self._sessions.vigil.abandoned_at(key)
        if ended is not None and time.time() - ended > self._turns.longest_seconds:
            async with self._sessions.hold_if_free(key) as held:
                failure = held.head.last_error if held else None
                if held and failure and failure.attempt.id == attempt.id:
                    await held.annotate(release=True, running=None, last_error=failure)
        session = await self._sessions.find(key)
        if ended and session and session.head.running and session.head.running.id == attempt.id:
            await session.interrupt(int(ended * 1e6))
        return session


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
            await signals.send(self._sessions, self._key, join=self.record.attempt)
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
            self.error = TurnCancelledError("The session was deleted")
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
            if not session.head.running:
                await signals.take(self._sessions, self._key)  # ours, if it came too late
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


async def _outcome(session: Session) -> Ended:
    if failure := session.head.last_error:
        began = Record(turn=failure.attempt.turn, attempt=failure.attempt.id, notes=failure.notes)
        return Ended(began, failure.as_error())
    for record in await session.records(session.head.turns()[-1:]):
        return Ended(record)
    raise NoSessionError
