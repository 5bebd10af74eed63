"""Finds a response by its id, whether it was saved, still runs or has failed.

A session keeps only its latest failure. The next turn has the same number, so its notes carry on
the failures before it.
"""

import asyncio
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ..core.errors import ApiError, NoSessionError
from ..core.events import ReviewedCall
from ..sessions.formats import Checkpoint, Head, Record
from ..sessions.repository import Sessions
from ..sessions.views import Session
from ..stores.contract import POINTERS, Key
from ..turns.watching import Ended, Followed, Watcher
from .addresses import STEM, Address
from .pointers import ALIAS
from .retries import Sent
from .service import Service

NOTES, DELETED = "responses", "responses_deleted"
PREFIX = "resp_"
OWN_ID = re.compile(PREFIX + STEM.pattern, re.ASCII)
PLATFORM_ID = re.compile(r"[\w-]{1,128}", re.ASCII)
FAILURES_KEPT = 8
POLL_SECONDS = 0.1
CANCEL_SECONDS = 10


class NoResponseError(ApiError):
    def __init__(self) -> None:
        super().__init__("not_found", "You have no stored response with this id.")


@dataclass(frozen=True)
class Link:
    """Where a new response goes."""

    address: Address
    parent: Record
    is_chain: bool
    """Whether the session is only a chain of responses, and so follows its newest."""
    moves_tip: bool
    failed: list[dict[str, Any]]
    """The background responses that have failed since the last saved turn."""


def facts(record: Record) -> dict[str, Any]:
    """What a turn noted about its response. Empty for a turn of another protocol."""
    noted: dict[str, Any] = record.notes.get(NOTES, {})
    return noted


def is_background(record: Record) -> bool:
    return bool(facts(record).get("echo", {}).get("background"))


def is_deleted(session: Session, turn: int) -> bool:
    return turn in session.head.notes.get(NOTES, ()) or session.head.is_erased(turn)


async def readable(session: Session, turns: Iterable[int]) -> list[Record]:
    """The records of those turns that exist and were not deleted."""
    last = session.head.turn
    return await session.records(n for n in turns if n <= last and not is_deleted(session, n))


async def saved(session: Session, address: Address) -> Record:
    for record in await readable(session, [address.turn]):
        if facts(record).get("id") == address.id:
            return record
    raise NoResponseError


async def address_of(sessions: Sessions, user: str, response_id: str) -> Address:
    if own := Address.of(user, response_id, PREFIX):
        return own
    is_alias = PLATFORM_ID.fullmatch(response_id)
    alias = await sessions.values.get(Key(user, response_id, POINTERS)) if is_alias else None
    if not (alias and ALIAS in alias):
        raise NoResponseError
    return Address(Key(user, alias[ALIAS][0]), alias[ALIAS][1], response_id)


async def save_alias(sessions: Sessions, name: str, target: Address) -> None:
    """An id that the hosting platform chose names no session, so store where it leads."""
    value = {ALIAS: [target.key.session_id, target.turn]}
    await sessions.values.update(Key(target.key.user, name, POINTERS), lambda _: value)


async def sequels(session: Session, record: Record) -> list[Record]:
    """The turns with which staff have taken a pause on. They are no responses, and have no ids."""
    found: list[Record] = []
    if record.approvals:
        for later in await readable(session, range(record.turn + 1, session.head.turn + 1)):
            is_decided = any(isinstance(call, ReviewedCall) for call in later.resumed)
            if later.parent == [record, *found][-1].turn and is_decided and not facts(later):
                found.append(later)
    return found


async def link(
    session: Session, sent: Sent, previous: Address | None, in_conversation: bool
) -> Link | None:
    """In a session that is held. None if the request has been answered."""
    head = session.head
    if answered := sent.answered_by(head, follows_tip=in_conversation):
        if is_deleted(session, answered):
            raise ApiError("not_found", "This request has run, and its response was deleted.")
        return None
    parent, is_chain = Record(), not in_conversation
    if previous:
        named = await saved(session, previous)
        parent = [named, *await sequels(session, named)][-1]
        if head.tip:
            [newest] = [named] if parent.turn == head.tip else await session.records([head.tip])
            is_chain = bool(facts(newest).get("chain"))
    elif in_conversation and head.tip:
        [parent] = await session.records([head.tip])
    else:  # which needs no snapshot, however long the session is
        head.checkpoints.setdefault(0, Checkpoint())
    # A branch off a conversation is not part of it.
    moves_tip = is_chain or in_conversation or (parent.paused and parent.turn == head.tip)
    address = Address.new(session.key, head.turn + 1, PREFIX)
    return Link(address, parent, is_chain, moves_tip, _failures(head))


async def find(watcher: Watcher, address: Address) -> Followed:
    with suppress(NoSessionError):
        session = await watcher.look(address.key)
        if address.id in session.head.notes.get(DELETED, ()):
            raise NoResponseError
        if address.turn <= session.head.turn:
            with suppress(NoResponseError):
                return Ended(await saved(session, address))
            [record] = await session.records([address.turn])
        else:
            latest = await watcher.join(address.key)
            record = latest.record
            if record.turn > address.turn:  # it was saved between the two reads
                return await find(watcher, address)
            if facts(record).get("id") == address.id and is_background(record):
                return latest
        for failed in facts(record).get("failed", ()):
            if failed["id"] == address.id:
                return Ended(Record(notes={NOTES: failed}), ApiError(*failed["error"]))
    raise NoResponseError


async def cancel(service: Service, address: Address) -> Followed:
    """Returns once the turn has ended, unless its process is slow to answer."""
    turn = await find(service.watcher, address)
    if _runs(turn):
        await service.turns.cancel(address.key, address.turn)
        for _ in range(round(CANCEL_SECONDS / POLL_SECONDS)):
            if not _runs(turn := await find(service.watcher, address)):
                break
            await asyncio.sleep(POLL_SECONDS)
    return turn


def _runs(turn: Followed) -> bool:
    return not (turn.error or isinstance(turn, Ended))


def _failures(head: Head) -> list[dict[str, Any]]:
    if not (failure := head.last_error):
        return []
    noted = facts(record := Record(notes=failure.notes))
    found: list[dict[str, Any]] = [*noted.get("failed", ())]
    if is_background(record):
        echo = noted["echo"] | {"instructions": None, "tools": []}  # which may be long
        reason = [failure.code, failure.message, failure.status]
        found.append({"id": noted["id"], "echo": echo, "error": reason})
    return found[-FAILURES_KEPT:]
