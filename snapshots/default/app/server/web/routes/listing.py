"""A page of a user's sessions."""

import base64
from contextlib import suppress

from ...core.errors import ApiError, NoSessionError, StoreUnavailableError
from ...sessions.formats import Head, decode, encode
from ...sessions.transcript import iso_time
from ...stores.contract import SESSIONS, Key, Listed, Position, is_valid_id
from ..server import Server
from .schemas import SessionPage, Status, Summary

MOST_ROWS = 2000


async def page(
    server: Server, user: str, limit: int, cursor: str, status: Status | None
) -> SessionPage:
    """One read of the store, but for sessions whose status is in doubt. It settles those."""
    found: list[tuple[Listed, Summary]] = []
    count, before = limit + 1, _position(cursor)
    unwritten = [] if before or server.store.shared else await _unwritten(server, user)
    while len(found) <= limit:
        rows = await server.store.page(user, count, before, SESSIONS, status or "")
        others: dict[Listed, str] = {}
        for row in (*unwritten, *rows):
            if summary := await _summary(server, user, row):
                if status in (None, summary.status):
                    found.append((row, summary))
                elif summary.status != "running":
                    others[row] = summary.status
        if others:
            with suppress(StoreUnavailableError):  # a full store can still be read
                await server.store.relabel(user, others)
        if len(rows) < count:
            break
        count, before, unwritten = min(4 * count, MOST_ROWS), rows[-1][:2], []
    following = _cursor(found[limit - 1][0]) if len(found) > limit else None
    return SessionPage(sessions=[summary for _, summary in found[:limit]], next=following)


async def _unwritten(server: Server, user: str) -> list[Listed]:
    """First turns, which a store that is not shared may not be told of."""
    return [
        Listed(turn.attempt.started_at, turn.key.session_id, encode(Head()))
        for turn in server.turns.running_for(user)
        if turn.attempt and await server.store.head(turn.key) is None
    ]


async def _summary(server: Server, user: str, row: Listed) -> Summary | None:
    unreadable = head = Head(title="(unreadable)")
    key = Key(user, row.session_id)
    with suppress(ApiError):  # it is still listed, so that it can be found and deleted
        head = decode(Head, row.head)
    try:
        if head.running or server.turns.running(key):
            head = (await server.watcher.look(key)).head
    except NoSessionError:
        return None
    agent = "" if head is unreadable else server.turns.roster.owner(head)
    return Summary(
        session_id=row.session_id,
        agent=agent,
        title=head.title,
        turn=head.turn,
        updated_at=iso_time(row.updated_at),
        status="running" if head.running else head.label,
    )


def _cursor(row: Listed) -> str:
    return base64.b16encode(f"{row.updated_at} {row.session_id}".encode()).decode()


def _position(cursor: str) -> Position:
    if not cursor:
        return None
    with suppress(ValueError):
        updated_at, _, session_id = base64.b16decode(cursor).decode().partition(" ")
        if 0 <= int(updated_at) < 2**53 and is_valid_id(session_id):
            return int(updated_at), session_id
    raise ApiError("invalid_request", "cursor: pass the `next` of an earlier page.")
