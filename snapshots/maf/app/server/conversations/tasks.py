"""Reads a task from its session. A task is a message's turn, and the turns that resume it.

Its id names the session and its first turn, so it needs no index. A turn that failed has no
record, so the session's head keeps the latest failures.
"""

from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from ..core.errors import ApiError, NoSessionError
from ..sessions.formats import Failure, Head, Record, decode
from ..sessions.repository import Sessions
from ..sessions.views import HeldSession, Session
from ..stores.contract import Key
from ..turns.turn import Turn
from ..turns.watching import Watcher
from .addresses import Address
from .retries import Sent
from .service import Service

NOTES = "a2a"
"""In a record: its `task`, its `message` id and, for an answer, what was `said`."""
SAVED, FAILED = "a2a_saved", "a2a_failed"
"""In a head: how many of its tasks have a record, and the failures."""
REMEMBERED = 16
PREFIX = "task_"
HEADS = 500


class NoTaskError(ApiError):
    def __init__(self) -> None:
        super().__init__("not_found", "Task not found")


class Outline(NamedTuple):
    """What a session's head says of its tasks."""

    key: Key
    changed_at: int
    """None of them has changed later."""
    saved: int | None
    """How many there are, unless one runs or has failed."""


@dataclass(frozen=True)
class Exchange:
    """What is known of a task."""

    address: Address
    records: list[Record] = field(default_factory=list)
    running: Record | None = None
    failure: Failure | None = None
    """Of the turn after `records`. If that only answered a question, the task still waits."""
    waits: bool = False
    at: int = 0

    @property
    def has_ended(self) -> bool:
        return not (self.running or self.waits)


@dataclass(frozen=True)
class Context:
    """A session at one moment."""

    session: Session
    running: Record | None

    @classmethod
    async def read(cls, watcher: Watcher, key: Key) -> Self | None:
        with suppress(NoSessionError):
            while attempt := (session := await watcher.look(key)).head.running:
                if opening := await watcher.opening(session, attempt):  # else it has just ended
                    return cls(session, opening)
            return cls(session, None)
        return None

    async def task(self, address: Address) -> Exchange | None:
        turns = [turn for turn in self.session.head.turns() if turn >= address.turn]
        records = await self.session.records(turns[:1])
        if records and records[0].approvals:
            records += await self.session.records(turns[1:])
        return self._exchange(address, records)

    async def tasks(self) -> list[Exchange]:
        session = self.session
        records = await session.records(session.head.turns())
        traces: list[Record | Failure]
        traces = [*records, *failures(session.head), self.running or Record()]
        ids = {task_of(each) for each in traces} - {""}
        addresses = (address_of(session.key.user, task_id) for task_id in ids)
        places = {record.turn: place for place, record in enumerate(records)}
        found = (
            self._exchange(it, records[places.get(it.turn, len(records)) :]) for it in addresses
        )
        return [exchange for exchange in found if exchange]

    async def paused_task(self) -> str:
        """The task that an answer continues. Empty if another protocol began the exchange."""
        turn = self.session.head.tip
        while turn:
            [record] = await self.session.records([turn])
            if task_of(record) or record.prompt is not None:
                return task_of(record)
            turn = record.parent
        return ""

    async def taken(self, sent: Sent) -> tuple[Address, int] | None:
        """The task that has taken a message, and the number of the turn that it began."""
        head = self.session.head
        attempts: list[tuple[tuple[str, str] | None, int, Record | Failure]]
        attempts = [(each.attempt.key, each.attempt.turn, each) for each in failures(head)]
        if head.running and self.running:
            attempts.append((head.running.key, head.running.turn, self.running))
        if saved := sent.answered_by(head):
            attempts.append((sent.idempotency, saved, (await self.session.records([saved]))[0]))
        for key, turn, trace in attempts:
            if key and key[0] == sent.key:
                return address_of(self.session.key.user, task_of(trace)), turn
        return None

    def _exchange(self, address: Address, following: list[Record]) -> Exchange | None:
        """`following` begins with the turn that has the task's number."""
        head = self.session.head
        records = [record for record in following[:1] if task_of(record) == address.id]
        for record in following[1:]:
            if not (records and records[-1].approvals):
                break
            if _resumes(record, records[-1]):
                records.append(record)
        last = records[-1] if records else Record()
        running = self.running
        if running and head.running and (task_of(running) == address.id or _resumes(running, last)):
            return Exchange(address, records, running, at=head.running.started_at)
        own = (each for each in reversed(failures(head)) if task_of(each) == address.id)
        failure = next((each for each in own if each.attempt.turn > last.turn), None)
        waits = bool(last.approvals) and head.paused and head.tip == last.turn
        at = failure.at if failure else last.at
        return Exchange(address, records, None, failure, waits, at) if records or failure else None


def address_of(user: str, task_id: str) -> Address:
    if not (address := Address.of(user, task_id, PREFIX)):
        raise NoTaskError
    return address


async def outlines(
    service: Service, user: str, agent: str | None, session_id: str
) -> AsyncIterator[Outline]:
    """Of the session with this id, or with none, of all that may have tasks."""
    sessions, roster = service.sessions, service.turns.roster
    session = await sessions.find(Key(user, session_id)) if session_id else None
    if session and roster.owns(agent, session.head):
        yield _outline(session.key, session.head)
    before = None
    while not session_id and (rows := await sessions.store.page(user, HEADS, before)):
        for row in rows:
            with suppress(ApiError):  # one damaged session must not hide the rest
                found = _outline(Key(user, row.session_id), head := decode(Head, row.head))
                if found.saved != 0 and roster.owns(agent, head):
                    yield found
        before = rows[-1][:2]


async def find(watcher: Watcher, address: Address) -> Exchange:
    context = await Context.read(watcher, address.key)
    if not (exchange := context and await context.task(address)):
        raise NoTaskError
    return exchange


async def find_for(service: Service, user: str, agent: str | None, task_id: str) -> Exchange:
    """At one agent's address, another's tasks are unknown."""
    address = address_of(user, task_id)
    session = await service.sessions.find(address.key) if agent else None
    if session and not service.turns.roster.owns(agent, session.head):
        raise NoTaskError
    return await find(service.watcher, address)


def facts(trace: Record | Failure) -> dict[str, Any]:
    """Empty for a turn of another protocol."""
    noted: dict[str, Any] = trace.notes.get(NOTES, {})
    return noted


def task_of(trace: Record | Failure) -> str:
    return str(facts(trace).get("task", ""))


def failures(head: Head) -> list[Failure]:
    """Oldest first."""
    kept = [Failure.model_validate(each) for each in head.notes.get(FAILED, ())]
    latest = head.last_error
    return _with(kept, latest) if latest and task_of(latest) else kept


def remember(head: Head, failure: Failure) -> None:
    kept = _with(failures(head), failure)[-REMEMBERED:]
    head.notes[FAILED] = [each.model_dump(mode="json", exclude={"tool_calls"}) for each in kept]


async def keep_failure(sessions: Sessions, turn: Turn, session: HeldSession) -> None:
    """Before any turn, of any protocol, since it clears the session's last error."""
    failure = session.head.last_error
    if failure and task_of(failure):
        remember(session.head, failure)
        notes = session.head.notes  # where the turn's plan may have put some for its commit
        stored = (await sessions.read(session.key)).head.notes
        with turn.uninterrupted():
            await session.annotate(notes=stored | {FAILED: notes[FAILED]})
        session.head.notes = notes


def _outline(key: Key, head: Head) -> Outline:
    """A turn that is not saved leaves `updated_at`."""
    unsaved = [each.at for each in failures(head)] + (
        [head.running.started_at] if head.running else []
    )
    return Outline(
        key, max([head.updated_at, *unsaved]), None if unsaved else head.notes.get(SAVED, 0)
    )


def _with(kept: list[Failure], failure: Failure) -> list[Failure]:
    others = [each for each in kept if each.attempt.id != failure.attempt.id]
    return sorted([*others, failure], key=lambda each: each.at)


def _resumes(record: Record, paused: Record) -> bool:
    """The answer may have come by any protocol."""
    return bool(paused.approvals) and record.prompt is None and record.parent == paused.turn
