"""A session's turns as a reader sees them: whether one runs, its events, and how it ended."""

import asyncio
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from ..core.errors import ApiError, NoSessionError
from ..core.events import Event
from ..sessions.formats import Attempt, Record, decode
from ..sessions.repository import Sessions
from ..sessions.views import Session
from ..stores.contract import Key
from . import shapes
from .journal import note_interrupted
from .scheduler import Scheduler

POLL_SECONDS = 0.05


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
        if here and (attempt := here.turn.attempt):  # which the store may not have been told of
            session = session or Session(self._sessions.store, self._sessions.cache, key, None)
            if attempt.turn > session.head.turn:
                session.head.running, session.head.title = attempt, here.title
                session.head.assign(here.turn.agent)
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
            if elsewhere := await self._elsewhere(session, head.running):
                return elsewhere
            await asyncio.sleep(POLL_SECONDS)

    async def rename(self, key: Key, title: str) -> None:
        while not await self._try_rename(await self.look(key), title):
            await asyncio.sleep(POLL_SECONDS)

    async def _try_rename(self, seen: Session, title: str) -> bool:
        if seen.head.title == title:
            return True
        if (here := self._turns.running(seen.key)) and here.is_open:
            await here.rename(title)
            return True
        async with self._sessions.hold_if_free(seen.key) as session:
            if session and session.head.incarnation == seen.head.incarnation:
                await session.annotate(release=True, title=title, renamed=True)
                return True
        return False

    async def _settle(self, key: Key, attempt: Attempt) -> Session | None:
        """Note that a turn which the head names, and this process lacks, was interrupted."""
        async with self._sessions.hold_if_free(key) as held:
            if held:
                await note_interrupted(self._sessions, self._turns.features, held, release=True)
        return await self._sessions.find(key)

    async def _elsewhere(self, session: Session, attempt: Attempt) -> Followed | None:
        """The turn, if another process runs it."""
        return None


class Coordination(NamedTuple):
    """Who runs turns and who watches them. A shared store needs the pair in `replicas`."""

    scheduler: type[Scheduler] = Scheduler
    watcher: type[Watcher] = Watcher


async def _outcome(session: Session) -> Ended:
    if failure := session.head.last_error:
        began = Record(turn=failure.attempt.turn, attempt=failure.attempt.id, notes=failure.notes)
        return Ended(began, failure.as_error())
    for record in await session.records(session.head.turns()[-1:]):
        return Ended(record)
    raise NoSessionError
