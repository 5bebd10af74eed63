"""A page of a user's sessions."""

import base64
from contextlib import suppress

from ...core.errors import ApiError, NoSessionError
from ...sessions import lists
from ...sessions.formats import Head
from ...sessions.lists import Tagged
from ...sessions.transcript import iso_time
from ...stores.contract import Position, is_valid_id
from ...stores.tags import IN_DOUBT, Filed, Mark
from ..server import Server
from .schemas import SessionPage, Status, Summary

# A turn that a head names may have lost its process.
MAY_BE = {
    "idle": ("status:idle", "status:failed", "status:running"),
    "paused": ("status:paused", "status:running"),
    "running": ("status:running",),
}


async def page(
    server: Server, user: str, limit: int, cursor: str, status: Status | None
) -> SessionPage:
    found: list[tuple[Mark, Summary]] = []
    before = _position(cursor)
    while len(found) <= limit:
        rows = await _candidates(server, user, limit + 1, before, status)
        for row in rows:
            if (summary := await _summary(server, row)) and status in (None, summary.status):
                found.append((row.position, summary))
        if len(rows) <= limit:
            break
        before = rows[-1].position.updated_at, rows[-1].key.session_id
    following = _cursor(found[limit - 1][0]) if len(found) > limit else None
    return SessionPage(sessions=[summary for _, summary in found[:limit]], next=following)


async def _candidates(
    server: Server, user: str, limit: int, before: Position, status: Status | None
) -> list[Tagged]:
    mark = Mark(before[0], user, before[1]) if before else lists.TOP
    if status:
        rows = await server.sessions.tagged([MAY_BE[status]], limit, mark, user)
    else:
        rows = [
            lists.read(Filed(Mark(at, user, session_id), head, IN_DOUBT))
            for at, session_id, head in await server.store.page(user, limit, before)
        ]
    # A store that is not shared may not be told that a turn runs, or that its session exists.
    for turn in () if server.store.shared else server.turns.running_for(user):
        if (attempt := turn.attempt) and all(row.key != turn.key for row in rows):
            stored = await server.sessions.find(turn.key)
            head = stored.head if stored else Head(updated_at=attempt.started_at)
            if (position := Mark(head.updated_at, *turn.key.stored)) < mark:
                rows.append(Tagged(turn.key, head, position))
    return sorted(rows, key=lambda row: row.position, reverse=True)[:limit]


async def _summary(server: Server, row: Tagged) -> Summary | None:
    head = row.head
    try:
        if head.running or server.turns.running(row.key):
            head = (await server.watcher.look(row.key)).head
    except NoSessionError:
        return None
    return Summary(
        session_id=row.key.session_id,
        agent=server.turns.roster.owner(head) if row.is_readable else "",
        title=head.title,
        turn=head.turn,
        updated_at=iso_time(row.position.updated_at),
        status="running" if head.running else head.label,
    )


def _cursor(mark: Mark) -> str:
    """Not `Tagged.cursor`: during a rollout, a replica of format 2 may get the next request."""
    return base64.b16encode(f"{mark.updated_at} {mark.session_id}".encode()).decode()


def _position(cursor: str) -> Position:
    if not cursor:
        return None
    with suppress(ValueError):
        updated_at, _, session_id = base64.b16decode(cursor).decode().partition(" ")
        if 0 <= int(updated_at) < 2**53 and is_valid_id(session_id):
            return int(updated_at), session_id
    raise ApiError("invalid_request", "cursor: pass the `next` of an earlier page.")
