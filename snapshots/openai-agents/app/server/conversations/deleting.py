"""Deletes a response, whether it was saved, has failed or still runs."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from ..core.errors import ApiError
from ..sessions.erasure import erase, retitle
from ..sessions.formats import Record
from ..sessions.views import HeldSession
from ..stores.contract import POINTERS, Key
from ..turns.journal import UNSAVED
from .addresses import Address
from .responses import DELETED, NOTES, OWN_ID, cancel, facts, saved, sequels
from .service import Service

# Long enough for a turn that has just ended to let go of its session.
WAITS_SECONDS = (0, 0.05, 0.15, 0.3)
IN_USE = "A turn is running in this response's session. Delete it after that turn, or cancel that."


async def delete(service: Service, address: Address) -> None:
    turn = await cancel(service, address)
    async with _held(service, address.key) as session:
        if turn.error:
            await _forget_failure(session, address)
        else:
            await _erase(session, address)
        for each in service.sessions.dependents:
            await each.after_erase(session, turn.record.attempt if turn.error else "")
        if _is_empty(session, turn.record, failed=bool(turn.error)):
            await service.sessions.delete(address.key)
        else:
            await session.save({}, release=True)
    if not OWN_ID.fullmatch(address.id):
        alias = Key(address.key.user, address.id, POINTERS)
        await service.sessions.values.update(alias, lambda _: None)


@asynccontextmanager
async def _held(service: Service, key: Key) -> AsyncIterator[HeldSession]:
    """A turn may keep its session for an hour, so nobody waits for one."""
    for seconds in WAITS_SECONDS:
        await asyncio.sleep(seconds)
        if not (await service.watcher.look(key)).head.running:
            async with service.sessions.hold_if_free(key) as session:
                if session:
                    yield session
                    return
    raise ApiError("busy", IN_USE)


async def _erase(session: HeldSession, address: Address) -> None:
    """Its text stays for as long as a later turn is built on it."""
    later = await sequels(session, await saved(session, address))
    head = session.head
    deleted = [*head.notes.get(NOTES, ()), address.turn, *(each.turn for each in later)]
    # A client's key outlives the response, or sending it again would run the turn again.
    keys = {key: answer for key, answer in head.idempotency.items() if key != answer[0]}
    await erase(session, deleted)
    head.idempotency |= keys
    head.notes[NOTES] = [turn for turn in deleted if not head.is_erased(turn)]


async def _forget_failure(session: HeldSession, address: Address) -> None:
    head = session.head
    head.notes.setdefault(DELETED, []).append(address.id)
    failure = head.last_error
    if failure and (noted := failure.notes.get(NOTES, {})).get("id") == address.id:
        failure.tool_calls, noted["echo"] = [], {}
        for name in head.kept(UNSAVED):
            session.discard(name)
    await retitle(session, head.notes.get(NOTES, ()))


def _is_empty(session: HeldSession, record: Record, failed: bool) -> bool:
    """A chain's session goes with its last response."""
    has_turns = session.head.turn if failed else session.head.turns()
    return bool(facts(record).get("chain")) and not has_turns
