"""Finds a response by its id, which names the session and the turn, so that it needs no index.

What follows `resp_` is the response's stem. Its items' ids have it too, so they lead back to it.
"""

import base64
import re
import secrets
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ...core.errors import ApiError, NoSessionError
from ...sessions.formats import Head, Record
from ...sessions.leases import Sessions
from ...sessions.pointers import ALIAS
from ...sessions.views import Session
from ...stores.contract import POINTERS, Key, is_valid_id

NOTES = "responses"
STEM = re.compile(r"([\w-]{1,1400})_([1-9]\d{0,8})_[0-9a-f]{16}", re.ASCII)
OWN_ID = re.compile(f"resp_{STEM.pattern}", re.ASCII)
ITEM_ID = re.compile(rf"[a-z]{{2,4}}_({STEM.pattern})(_\d{{1,9}}){{1,2}}", re.ASCII)
PLATFORM_ID = re.compile(r"[\w-]{1,128}", re.ASCII)


class NoResponseError(ApiError):
    def __init__(self) -> None:
        super().__init__("not_found", "You have no stored response with this id.")


@dataclass(frozen=True)
class Address:
    key: Key
    turn: int
    id: str

    async def record(self, session: Session) -> Record:
        for record in await readable(session, [self.turn]):
            if facts(record).get("id") == self.id:
                return record
        raise NoResponseError


def facts(record: Record) -> dict[str, Any]:
    """What a turn noted about its response. Empty for a turn of another protocol."""
    noted: dict[str, Any] = record.notes.get(NOTES, {})
    return noted


async def readable(session: Session, turns: Iterable[int]) -> list[Record]:
    """The records of those turns that exist and were not deleted."""
    head = session.head
    return await session.records(n for n in turns if n <= head.turn and not is_deleted(head, n))


def is_deleted(head: Head, turn: int) -> bool:
    return turn in head.notes.get(NOTES, ()) or head.is_erased(turn)


def new_stem(session_id: str, turn: int) -> str:
    # The random end tells it from a failed turn, or an erased session's, with the same number.
    session = base64.urlsafe_b64encode(session_id.encode()).decode().rstrip("=")
    return f"{session}_{turn}_{secrets.token_hex(8)}"


def stem_in(item_id: str | None) -> str | None:
    found = ITEM_ID.fullmatch(item_id or "")
    return found[1] if found else None


def place(stem: str) -> tuple[str, int] | None:
    """The session's id and the turn."""
    with suppress(ValueError):
        if found := STEM.fullmatch(stem):
            session_id = base64.urlsafe_b64decode(found[1] + "==").decode()
            if is_valid_id(session_id):
                return session_id, int(found[2])
    return None


def call_ids(record: Record) -> list[str]:
    """What the client is to call its calls by. Some clients send back no other id."""
    stem, calls = facts(record).get("stem"), enumerate(record.client_calls)
    return [f"call_{stem}_{n}" if stem else call.id for n, call in calls]


def name_approvals(record: Record) -> None:
    """Give them ids that lead to the response. They are the same on every protocol."""
    if stem := facts(record).get("stem"):
        names = {old: f"apr_{stem}_{n}" for n, old in enumerate(record.approvals)}
        record.approvals = {names[old]: call for old, call in record.approvals.items()}
        record.questions = {names[old]: asked for old, asked in record.questions.items()}


async def address(sessions: Sessions, user: str, response_id: str) -> Address:
    with suppress(NoSessionError):
        if OWN_ID.fullmatch(response_id):
            if found := place(response_id.removeprefix("resp_")):
                return Address(Key(user, found[0]), found[1], response_id)
        elif PLATFORM_ID.fullmatch(response_id):
            alias = await sessions.read(Key(user, response_id, POINTERS))
            session_id, turn = alias.head.notes[ALIAS]
            return Address(Key(user, session_id), turn, response_id)
    raise NoResponseError


async def save_alias(sessions: Sessions, target: Address) -> None:
    """An id that the hosting platform chose names no session, so store where it leads."""
    async with sessions.hold(Key(target.key.user, target.id, POINTERS)) as alias:
        alias.head.notes[ALIAS] = [target.key.session_id, target.turn]
        await alias.save({}, release=True)


async def delete_alias(sessions: Sessions, target: Address) -> None:
    if not OWN_ID.fullmatch(target.id):
        await sessions.delete(Key(target.key.user, target.id, POINTERS))
