"""What operators see of all users' sessions. Each use of it is logged."""

import asyncio
import logging
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, Literal, NamedTuple

from fastapi import APIRouter, Depends, Query, Request, Response
from pydantic import BaseModel, Field
from pydantic_core import to_json

from ...core.context import LOCAL_USER, Caller
from ...core.errors import ApiError, NoSessionError
from ...sessions import lists, users
from ...sessions.transcript import iso_time
from ...stores.contract import Key, is_valid_id
from ...web import auth
from ...web.requests import checked_session_id, validate
from ...web.routes import sessions
from ...web.routes.schemas import BEARER, ERRORS
from ...web.server import Server, server_of
from . import feedback, reading
from .expiry import Lifetime
from .usage import Ledger

logger = logging.getLogger(__name__)
router = APIRouter(prefix="/admin", tags=["admin"], responses=ERRORS, dependencies=BEARER)
OPERATOR = "operator"
PRIVATE = {"Cache-Control": "no-store"}


class Offer(NamedTuple):
    """A file that the page offers for each conversation, at `route`/{session_id}?user=."""

    title: str
    warning: str
    route: str
    suffix: str


class Console(NamedTuple):
    lifetime: Lifetime
    ledger: Ledger
    offers: list[Offer]


class Whose(BaseModel):
    user: str = LOCAL_USER


class WhichTurns(Whose, sessions.Turns):
    pass


class WhichSteps(Whose):
    attempt: int | None = Field(default=None, description="Default: the last at that turn")
    start: int = Field(default=0, ge=0, description="Earlier steps come without their text")
    limit: int | None = Field(default=None, ge=0, description="How many come with their text")


async def _operator(request: Request) -> Caller:
    caller = await auth.require_role(request, OPERATOR)
    asked = request.method, request.scope["path"], dict(request.query_params)
    # A warning, so that it is kept where an application logs nothing below those.
    logger.warning(
        "request_id=%s operator=%r %s %r %r", request.state.request_id, caller.user, *asked
    )
    return caller


FOR_OPERATORS = [Depends(_operator)]


@router.get("/sessions", dependencies=FOR_OPERATORS)
async def list_all_sessions(
    request: Request,
    user: str = "",
    agent: str = "",
    status: Literal["idle", "running", "paused", "failed", ""] = "",
    rating: Literal["up", "down", ""] = "",
    limit: Annotated[int, Query(ge=1, le=200)] = 50,
    cursor: str = "",
) -> Response:
    """Of all users, last saved first. Pass `next` as `cursor` for the following page."""
    server = server_of(request)
    filters = {"status": status, "rating": rating}
    tags = [[f"{name}:{value}"] for name, value in filters.items() if value]
    if agent:
        tags.append([f"agent:{agent}", *(["agent:"] if agent == server.agent.name else [])])
    rows = await server.sessions.tagged(tags, limit + 1, lists.position_of(cursor), user or None)
    found = [await _summary(server, row) for row in rows[:limit]]
    shown = [each for each in found if status in ("", each["status"])]
    return _json({"sessions": shown, "next": rows[limit - 1].cursor if rows[limit:] else None})


@router.get("/sessions/{session_id:path}/turns/{turn:int}", dependencies=FOR_OPERATORS)
async def read_steps(
    request: Request, session_id: str, turn: int, asked: Annotated[WhichSteps, Query()]
) -> Response:
    """Each model call as it was sent, and each tool call."""
    if b"/turns/" not in request.scope["raw_path"].partition(b"?")[0]:  # an id ends so
        turns = validate(WhichTurns, dict(request.query_params))
        return await read_any_session(
            request, request.scope["path"].split("/admin/sessions/", 1)[1], turns
        )
    session = await server_of(request).sessions.read(key_of(asked.user, session_id))
    only = slice(asked.start, None if asked.limit is None else asked.start + asked.limit)
    lifetime = request.app.state.console.lifetime
    shown = await reading.of_turn(session, lifetime, turn, asked.attempt, only)
    return await asyncio.to_thread(_json, shown)


@router.get("/sessions/{session_id:path}/files/file_{digest}", dependencies=FOR_OPERATORS)
async def read_any_file(
    request: Request, session_id: str, digest: str, user: str = LOCAL_USER
) -> Response:
    """The bytes of a file that the transcript lists."""
    return await sessions.read_file(request, key_of(user, session_id), digest)


@router.get("/sessions/{session_id:path}", dependencies=FOR_OPERATORS)
async def read_any_session(
    request: Request, session_id: str, asked: Annotated[WhichTurns, Query()]
) -> Response:
    """The transcript that its user gets, with the attempts that failed."""
    key = key_of(asked.user, session_id)
    shown = {"user": key.user} | await sessions.read_session(request, key, asked)
    session = await server_of(request).watcher.look(key)
    shown["feedback"] = [each.model_dump() for each in await feedback.of_session(session)]
    shown["downloads"] = [each._asdict() for each in request.app.state.console.offers]
    return _json(shown | {"failed_attempts": await reading.failed_attempts(session)})


@router.get("/usage", dependencies=FOR_OPERATORS)
async def read_usage(
    request: Request,
    days: Annotated[int, Query(ge=1, le=3660)] = 30,
    user: str = "",
    agent: str = "",
) -> Response:
    """Tokens and cost in the last UTC days: in `total`, and by `days`, `users` and `agents`."""
    first = datetime.now(UTC).date() - timedelta(days - 1)
    return _json(await request.app.state.console.ledger.report(first, user or None, agent or None))


@router.delete("/users/{user:path}", dependencies=FOR_OPERATORS, status_code=204)
async def erase_user(request: Request, user: str) -> None:
    """Erase all that is stored about the user, and stop their turns."""
    server = server_of(request)
    running = server.turns.running_for(_checked_user(user))
    for turn in running:  # with those that wait behind it
        await server.turns.delete(turn.key)
    if not (await users.erase_user(server.sessions, user) or running):
        raise ApiError("not_found", "Nothing is stored for this user.")


async def _summary(server: Server, row: lists.Tagged) -> dict[str, Any]:
    head = row.head
    if head.running or server.turns.running(row.key):  # its process may be dead, or have not said
        with suppress(NoSessionError):
            head = (await server.watcher.look(row.key)).head
    tags = [tag.split(":", 1) for tag in sorted(head.tags)]
    return {
        "user": row.key.user,
        "session_id": row.key.session_id,
        "agent": server.turns.roster.owner(head) if row.is_readable else "",
        "title": head.title,
        "turn": head.turn,
        "updated_at": iso_time(row.position.updated_at),
        "status": next(tag[1] for tag in tags if tag[0] == "status"),
        "ratings": [tag[1] for tag in tags if tag[0] == "rating"],
    }


def key_of(user: str, session_id: str) -> Key:
    return Key(_checked_user(user), checked_session_id(session_id))


def _checked_user(user: str) -> str:
    if not is_valid_id(user):
        raise ApiError("invalid_request", "A user is 1 to 256 printable characters.")
    return user


def _json(value: Any) -> Response:
    return Response(to_json(value), media_type="application/json", headers=PRIVATE)
