"""List, read, follow, rename, delete and cancel the caller's own sessions."""

import base64
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field

from ...core.context import LOCAL_USER, Caller
from ...core.errors import ApiError, NoSessionError
from ...core.files import MEDIA
from ...sessions import transcript
from ...sessions.transcript import iso_time
from ...stores.contract import Key
from ...turns.rewinding import reachable
from ..auth import current_caller
from ..replies import EventStream
from ..requests import checked_session_id, read_json, validate
from ..server import server_of
from . import listing
from .frames import END, Cursor, frames
from .schemas import (
    BEARER,
    ERRORS,
    Cancel,
    Rename,
    SessionPage,
    Status,
    Transcript,
    json_body,
)

router = APIRouter(prefix="/sessions", tags=["sessions"], responses=ERRORS, dependencies=BEARER)
Authenticated = Annotated[Caller, Depends(current_caller)]


async def _own_session(session_id: str, caller: Authenticated) -> Key:
    return Key(caller.user, checked_session_id(session_id))


OwnSession = Annotated[Key, Depends(_own_session)]


class Turns(BaseModel):
    limit: int | None = Field(default=None, ge=1, le=200, description="Only the last turns")
    before: int | None = Field(default=None, ge=1, description="The `next` of a later page")


class TranscriptPage(Transcript, extra="allow"):
    next: int | None = None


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
    return await listing.page(server, caller.user, limit, cursor, status)


@router.get(
    "/{session_id:path}/stream",
    response_class=Response,
    responses={200: {"content": {"text/event-stream": {}}}, 204: {"description": "No more"}},
)
async def stream_turn(request: Request, key: OwnSession) -> Response:
    """The running turn's frames, or else the last turn's: all, or those after `Last-Event-ID`."""
    if not request.scope["raw_path"].partition(b"?")[0].endswith(b"/stream"):  # an id ends so
        key, turns = Key(key.user, f"{key.session_id}/stream"), dict(request.query_params)
        return JSONResponse(await read_session(request, key, validate(Turns, turns)))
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


@router.get("/{session_id:path}", response_model=TranscriptPage, response_model_exclude_unset=True)
async def read_session(
    request: Request, key: OwnSession, turns: Annotated[Turns, Query()]
) -> dict[str, Any]:
    """The whole conversation or a page of it, even where the model's window is shorter."""
    watcher, roster = server_of(request).watcher, server_of(request).turns.roster
    session = await watcher.look(key)
    head, running, last_error, resuming = session.head, None, None, 0
    if head.running and (record := await watcher.opening(session, head.running)):
        running = {"turn": record.turn, "prompt": record.prompt} | transcript.listed(record.files)
        resuming = record.parent if record.prompt is None else 0
        if not resuming and record.parent != head.tip:
            running["from_turn"] = record.parent
        running["started_at"] = iso_time(head.running.started_at)
    elif head.running:  # it ended between the two reads
        return await read_session(request, key, turns)
    elif failure := head.last_error:
        last_error = failure.model_dump(include={"code", "message", "tool_calls"})
        last_error |= {"turn": failure.attempt.turn, "at": iso_time(failure.at)}
    state: dict[str, Any] = {"title": head.title, "running": running, "last_error": last_error}
    state |= {"agent": roster.owner(head), "from_turns": reachable(head)}
    page = await transcript.of_session(session, resuming, turns.limit, turns.before) | state
    shown = [each["turn"] for each in page["turns"]]
    for feature in server_of(request).features:
        page |= await feature.describe(session, shown)
    return page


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
