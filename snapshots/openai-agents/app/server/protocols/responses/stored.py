"""Finds a response by its id, which names the session and the turn, so that it needs no index."""

import base64
import re
import secrets
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from app.server.errors import ApiError, NoSessionError
from app.server.sessions.formats import Record
from app.server.sessions.leases import Sessions
from app.server.sessions.views import Session
from app.server.stores.contract import POINTERS, Key, is_valid_id

NOTES = "responses"
OWN_ID = re.compile(r"resp_([\w-]+)_([1-9]\d{0,8})_[0-9a-f]{16}", re.ASCII)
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
        head = session.head
        if self.turn <= head.turn and self.turn not in head.notes.get(NOTES, ()):
            [record] = await session.records([self.turn])
            if facts(record).get("id") == self.id:
                return record
        raise NoResponseError


def facts(record: Record) -> dict[str, Any]:
    """What a turn noted about its response. Empty for a turn of another protocol."""
    noted: dict[str, Any] = record.notes.get(NOTES, {})
    return noted


def new_id(session_id: str, turn: int) -> str:
    # The random end tells it from a failed turn, or an erased session's, with the same number.
    session = base64.urlsafe_b64encode(session_id.encode()).decode().rstrip("=")
    return f"resp_{session}_{turn}_{secrets.token_hex(8)}"


async def address(sessions: Sessions, user: str, response_id: str) -> Address:
    with suppress(ValueError, NoSessionError):
        if found := OWN_ID.fullmatch(response_id):
            session_id = base64.urlsafe_b64decode(found[1] + "==").decode()
            if is_valid_id(session_id):
                return Address(Key(user, session_id), int(found[2]), response_id)
        elif PLATFORM_ID.fullmatch(response_id):
            alias = await sessions.read(Key(user, response_id, POINTERS))
            session_id, turn = alias.head.notes[NOTES]
            return Address(Key(user, session_id), turn, response_id)
    raise NoResponseError


async def save_alias(sessions: Sessions, target: Address) -> None:
    """An id that the hosting platform chose names no session, so store where it leads."""
    async with sessions.hold(Key(target.key.user, target.id, POINTERS)) as alias:
        alias.head.notes[NOTES] = [target.key.session_id, target.turn]
        await alias.save({}, release=True)


async def delete(sessions: Sessions, target: Address) -> None:
    """Later turns were built on this one, so its text goes only when all the others have."""
    async with sessions.hold(target.key) as session:
        record = await target.record(session)
        deleted = session.head.notes.setdefault(NOTES, [])
        deleted.append(target.turn)
        if len(deleted) == session.head.turn and facts(record)["chain"]:
            await sessions.delete(target.key)
        else:
            await session.save({}, release=True)
    await delete_alias(sessions, target)


async def delete_alias(sessions: Sessions, target: Address) -> None:
    if not OWN_ID.fullmatch(target.id):
        await sessions.delete(Key(target.key.user, target.id, POINTERS))
