"""Finds and cancels a response that may still run, or may have failed.

A session keeps only its latest failure. The next turn has the same number, so its notes carry on
the failures before it.
"""

import asyncio
from contextlib import suppress
from typing import Any

from ...core.errors import ApiError, NoSessionError
from ...sessions.formats import Record
from ...sessions.views import Session
from ...turns.watching import Ended, Followed, Watcher
from ...web.server import Server
from .stored import NOTES, Address, NoResponseError, facts

DELETED = "responses_deleted"
REMEMBERED = 8
POLL_SECONDS = 0.1
CANCEL_SECONDS = 10


def is_background(record: Record) -> bool:
    return bool(facts(record).get("echo", {}).get("background"))


def failures(session: Session) -> list[dict[str, Any]]:
    """The background responses that have failed since a held session's last saved turn."""
    if not (failure := session.head.last_error):
        return []
    record, error = Record(notes=failure.notes), failure.as_error()
    noted = facts(record)
    found: list[dict[str, Any]] = [*noted.get("failed", ())]
    if is_background(record):
        echo = noted["echo"] | {"instructions": None, "tools": []}  # which may be long
        reason = [error.code, error.message, error.status]
        found.append({"id": noted["id"], "echo": echo, "error": reason})
    return found[-REMEMBERED:]


async def find(watcher: Watcher, address: Address) -> Followed:
    with suppress(NoSessionError):
        session = await watcher.look(address.key)
        if address.id in session.head.notes.get(DELETED, ()):
            raise NoResponseError
        if address.turn <= session.head.turn:
            with suppress(NoResponseError):
                return Ended(await address.record(session))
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


async def cancel(server: Server, address: Address) -> Followed:
    """Returns once the turn has ended, unless its process is slow to answer."""
    turn = await find(server.watcher, address)
    if _runs(turn):
        await server.turns.cancel(address.key, address.turn)
        for _ in range(round(CANCEL_SECONDS / POLL_SECONDS)):
            if not _runs(turn := await find(server.watcher, address)):
                break
            await asyncio.sleep(POLL_SECONDS)
    return turn


def _runs(turn: Followed) -> bool:
    return not (turn.error or isinstance(turn, Ended))
