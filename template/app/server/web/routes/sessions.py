"""List, read, follow, rename, delete and cancel the caller's own sessions."""

import base64
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import JSONResponse

from ...core.context import LOCAL_USER, Caller
from ...core.errors import ApiError, NoSessionError
from ...core.files import MEDIA
from ...sessions import transcript
from ...sessions.formats import Head, decode, encode, iso_time
from ...stores.contract import Key, Listed, is_valid_id
from ..auth import current_caller
from ..replies import EventStream
from ..requests import checked_session_id, read_json, validate
from ..server import Server, server_of
from .frames import END, Cursor, frames
from .schemas import (
    BEARER,
    ERRORS,
    Cancel,
    Rename,
    SessionPage,
    Status,
    Summary,
    Transcript,
    json_body,
)

router = APIRouter(prefix="/sessions", tags=["sessions"], responses=ERRORS, dependencies=BEARER)
Authenticated = Annotated[Caller, Depends(current_caller)]


async def _own_session(session_id: str, caller: Authenticated) -> Key:
    return Key(caller.user, checked_session_id(session_id))


OwnSession = Annotated[Key, Depends(_own_session)]


@router.get("")
async def list_sessions(
    request: Request,
    caller: Authenticated,
    limit: Annotated[int, Query(ge=1, le=200)] = 50,
    cursor: str = "",
    status: Status | None = None,
) -> SessionPage:
    """Newest first. Pass `next` as `cursor` for the following page."""
    server = server_of(request)
    if server.settings.auth == "none" and caller.user == LOCAL_USER:
        raise ApiError(
            "forbidden",
            "With AGENT_AUTH=none a session's id is its only secret, so none is listed.",
        )
    found: list[tuple[Listed, Summary]] = []
    async for row in _rows(server, caller.user, limit + 1, _position(cursor) if cursor else None):
        if (summary := await _summary(server, caller.user, row)) and status in (
            None,
            summary.status,
        ):
            found.append((row, summary))
            if len(found) > limit:
                break
    following = _cursor(found[limit - 1][0]) if len(found) > limit else None
    return SessionPage(sessions=[summary for _, summary in found[:limit]], next=following)


@router.get(
    "/{session_id:path}/stream",
    response_class=Response,
    responses={200: {"content": {"text/event-stream": {}}}, 204: {"description": "No more"}},
)
async def stream_turn(request: Request, key: OwnSession) -> Response:
    """The running turn's frames, or else the last turn's: all, or those after `Last-Event-ID`."""
    if not request.scope["raw_path"].partition(b"?")[0].endswith(b"/stream"):  # an id ends so
        return JSONResponse(await read_session(request, Key(key.user, f"{key.session_id}/stream")))
    given = request.headers.get("last-event-id", "").strip()
    after = Cursor.parse(given) if given else None
    asked = after[:2] if after and after.place != END else ()
    turn = await server_of(request).watcher.join(key, *asked)
    if after and after[1:] == (turn.record.attempt, END):
        return Response(status_code=204)  # which stops a browser's EventSource
    return EventStream(None, frames(turn, key.session_id, request.state.request_id, after))


@router.get(
    "/{session_id:path}/files/file_{digest}",
    response_class=Response,
    responses={200: {"content": {"application/octet-stream": {}}}},
)
async def read_file(request: Request, key: OwnSession, digest: str) -> Response:
    """The bytes of a file that the transcript lists, in a form that no browser runs."""
    session = await server_of(request).sessions.read(key)
    for file in (await session.files([f"file_{digest}"])).values():
        headers = {
            "Content-Disposition": f"attachment; filename*=UTF-8''{quote(file.name, safe='')}",
            "Content-Type": file.media_type
            if file.media_type in MEDIA
            else "application/octet-stream",
            "Content-Security-Policy": "default-src 'none'; sandbox",
            "X-Content-Type-Options": "nosniff",
            "Cache-Control": "private, no-store",
        }
        return Response(base64.b64decode(file.data), headers=headers)
    if f"file_{digest}" in session.head.files and session.may_expire():
        raise ApiError("not_found", "This file has expired from the session's store.")
    raise ApiError("not_found", "This session has no file with this id.")


@router.get("/{session_id:path}", response_model=Transcript, response_model_exclude_unset=True)
async def read_session(request: Request, key: OwnSession) -> dict[str, Any]:
    """The whole conversation, even where the model's window is shorter."""
    watcher = server_of(request).watcher
    session = await watcher.look(key)
    head, running, last_error, resuming = session.head, None, None, 0
    if head.running and (record := await watcher.opening(session, head.running)):
        running = {"turn": record.turn, "prompt": record.prompt} | transcript.listed(record.files)
        resuming = record.parent if record.prompt is None else 0
        running["started_at"] = iso_time(head.running.started_at)
    elif head.running:  # it ended between the two reads
        return await read_session(request, key)
    elif failure := head.last_error:
        last_error = failure.model_dump(include={"code", "message", "tool_calls"})
        last_error |= {"turn": failure.attempt.turn, "at": iso_time(failure.at)}
    state = {"title": head.title, "running": running, "last_error": last_error}
    return await transcript.of_session(session, resuming) | state


@router.patch("/{session_id:path}", openapi_extra=json_body(Rename))
async def rename_session(request: Request, key: OwnSession) -> dict[str, str]:
    """Set the title, also while a turn runs."""
    title = " ".join(validate(Rename, await read_json(request)).title.split())
    await server_of(request).watcher.rename(key, title)
    return {"session_id": key.session_id, "title": title}


@router.delete("/{session_id:path}", status_code=204)
async def delete_session(request: Request, key: OwnSession) -> None:
    """Erase all of the session, and stop its turns."""
    if not await server_of(request).turns.delete(key):
        raise NoSessionError


@router.post("/{session_id:path}/cancel", openapi_extra=json_body(Cancel, required=False))
async def cancel_turn(request: Request, key: OwnSession) -> dict[str, str | bool]:
    """Stop the running turn and roll it back. With `turn`, only if it has that number."""
    server = server_of(request)
    body = validate(Cancel, await read_json(request, optional=True))
    cancelled = await server.turns.cancel(key, body.turn)
    if not cancelled and await server.store.head(key) is None:
        raise NoSessionError
    return {"session_id": key.session_id, "cancelled": cancelled}


async def _rows(
    server: Server, user: str, count: int, before: tuple[int, str] | None
) -> AsyncIterator[Listed]:
    if not (before or server.store.shared):  # first turns that such a store is not told of
        for turn in server.turns.running_for(user):
            if turn.attempt and await server.store.head(turn.key) is None:
                yield Listed(turn.attempt.started_at, turn.key.session_id, encode(Head()))
    while True:
        rows = await server.store.page(user, count, before)
        for row in rows:
            yield row
        if len(rows) < count:
            return
        before = rows[-1][:2]


async def _summary(server: Server, user: str, row: Listed) -> Summary | None:
    head, key = Head(title="(unreadable)"), Key(user, row.session_id)
    with suppress(ApiError):  # it is still listed, so that it can be found and deleted
        head = decode(Head, row.head)
    try:
        if head.running or server.turns.running(key):
            head = (await server.watcher.look(key)).head
    except NoSessionError:
        return None
    return Summary(
        session_id=row.session_id,
        title=head.title,
        turn=head.turn,
        updated_at=iso_time(row.updated_at),
        status="running" if head.running else "paused" if head.paused else "idle",
    )


def _cursor(row: Listed) -> str:
    return base64.b16encode(f"{row.updated_at} {row.session_id}".encode()).decode()


def _position(cursor: str) -> tuple[int, str]:
    with suppress(ValueError):
        updated_at, _, session_id = base64.b16decode(cursor).decode().partition(" ")
        if 0 <= int(updated_at) < 2**53 and is_valid_id(session_id):
            return int(updated_at), session_id
    raise ApiError("invalid_request", "cursor: pass the `next` of an earlier page.")
