"""Users rate their turns. A session is listed under each rating that one of its turns has."""

from collections.abc import Collection
from typing import Annotated, Literal

from fastapi import APIRouter, Request
from pydantic import BaseModel, StringConstraints

from ...core.errors import ApiError
from ...sessions.formats import decode, encode
from ...sessions.transcript import iso_time
from ...sessions.views import HeldSession, Session, now
from ...web.requests import read_json, validate
from ...web.routes.schemas import BEARER, ERRORS, json_body
from ...web.routes.sessions import OwnSession
from ...web.server import server_of
from . import parts
from .formats import FEEDBACK

router = APIRouter(tags=["sessions"], responses=ERRORS, dependencies=BEARER)
Rating = Literal["up", "down"]
RATINGS: tuple[Rating, ...] = ("up", "down")


class Opinion(BaseModel):
    rating: Rating | None
    comment: Annotated[str, StringConstraints(max_length=4000)] | None = None


class Feedback(Opinion):
    turn: int
    at: str


@router.put(
    "/sessions/{session_id:path}/turns/{turn:int}/feedback", openapi_extra=json_body(Opinion)
)
async def rate_turn(request: Request, key: OwnSession, turn: int) -> Feedback:
    """In place of any earlier one. With no rating and no comment, it takes that back."""
    opinion = validate(Opinion, await read_json(request))
    given = Feedback(**opinion.model_dump(), turn=turn, at=iso_time(now()))
    sessions = server_of(request).sessions
    _check_turn(await sessions.read(key), turn)
    async with sessions.hold(key) as session:
        _check_turn(session, turn)
        others = [each for each in await of_session(session) if each.turn != turn]
        if given.rating or given.comment:
            session.keep(f"{FEEDBACK}/{turn}", encode(given))
        else:
            parts.discard(session, FEEDBACK, [turn])
        _tag(session, [*others, given])
        await session.annotate(release=True)
    return given


async def of_session(session: Session, turns: Collection[int] | None = None) -> list[Feedback]:
    rated = parts.numbers(session.head, FEEDBACK)
    names = [f"{FEEDBACK}/{turn}" for turn in rated if turns is None or turn in turns]
    found = await session.parts(names)
    return [decode(Feedback, found[name]) for name in names if name in found]


async def discard_erased(session: HeldSession) -> None:
    head = session.head
    parts.discard(session, FEEDBACK, filter(head.is_erased, parts.numbers(head, FEEDBACK)))
    _tag(session, await of_session(session))


def _tag(session: HeldSession, given: list[Feedback]) -> None:
    for rating in RATINGS:
        session.head.tag(f"rating:{rating}", any(each.rating == rating for each in given))


def _check_turn(session: Session, turn: int) -> None:
    if not 1 <= turn <= session.head.turn or session.head.is_erased(turn):
        raise ApiError("not_found", "This session has no saved turn with that number.")
