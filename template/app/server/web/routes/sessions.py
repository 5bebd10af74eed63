"""List, read, delete and cancel the caller's own sessions."""

import base64
from contextlib import suppress
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import APIRouter, Depends, Query, Request, Response

from app.server.context import LOCAL_USER, Caller
from app.server.errors import ApiError, NoSessionError
from app.server.files import MEDIA, TEXT
from app.server.sessions import transcript
from app.server.sessions.formats import Head, decode, iso_time
from app.server.stores.contract import Key, Listed, is_valid_id
from app.server.web.auth import current_caller
from app.server.web.requests import checked_session_id
from app.server.web.routes.schemas import BEARER, ERRORS, SessionPage, Summary, Transcript
from app.server.web.server import server_of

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
) -> SessionPage:
    """Newest first. Pass `next` as `cursor` for the following page."""
    server = server_of(request)
    if server.settings.auth == "none" and caller.user == LOCAL_USER:
        raise ApiError(
            "forbidden",
            "With AGENT_AUTH=none a session's id is its only secret, so none is listed.",
        )
    rows = await server.store.page(caller.user, limit + 1, _position(cursor) if cursor else None)
    following = _cursor(rows[limit - 1]) if len(rows) > limit else None
    return SessionPage(sessions=[_summary(row) for row in rows[:limit]], next=following)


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
            else f"{TEXT}; charset=utf-8",
            "Content-Security-Policy": "default-src 'none'; sandbox",
            "X-Content-Type-Options": "nosniff",
            "Cache-Control": "private, no-store",
        }
        return Response(base64.b64decode(file.data), headers=headers)
    raise ApiError("not_found", "This session has no file with this id.")


@router.get("/{session_id:path}", response_model=Transcript, response_model_exclude_unset=True)
async def read_session(request: Request, key: OwnSession) -> dict[str, Any]:
    """The whole conversation, even where the model's window is shorter."""
    return await transcript.of_session(await server_of(request).sessions.read(key))


@router.delete("/{session_id:path}", status_code=204)
async def delete_session(request: Request, key: OwnSession) -> None:
    """Erase all of the session, and stop its turns."""
    if not await server_of(request).turns.delete(key):
        raise NoSessionError


@router.post("/{session_id:path}/cancel")
async def cancel_turn(request: Request, key: OwnSession) -> dict[str, str | bool]:
    """Stop the running turn and roll it back. `cancelled` is false if none was running."""
    server = server_of(request)
    cancelled = await server.turns.cancel(key)
    if not cancelled and await server.store.head(key) is None:
        raise NoSessionError
    return {"session_id": key.session_id, "cancelled": cancelled}


def _summary(row: Listed) -> Summary:
    head = Head(title="(unreadable)")  # still listed, so that it can be found and deleted
    with suppress(ApiError):
        head = decode(Head, row.head)
    updated_at = iso_time(row.updated_at)
    return Summary(
        session_id=row.session_id, title=head.title, turn=head.turn, updated_at=updated_at
    )


def _cursor(row: Listed) -> str:
    return base64.b16encode(f"{row.updated_at} {row.session_id}".encode()).decode()


def _position(cursor: str) -> tuple[int, str]:
    with suppress(ValueError):
        updated_at, _, session_id = base64.b16decode(cursor).decode().partition(" ")
        if 0 <= int(updated_at) < 2**53 and is_valid_id(session_id):
            return int(updated_at), session_id
    raise ApiError("invalid_request", "cursor: pass the `next` of an earlier page.")
