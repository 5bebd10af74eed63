"""The inbox of those who hold a role: the calls of other users that wait for it."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from typing import Annotated, Any

from fastapi import APIRouter, FastAPI, Query, Request
from pydantic import BaseModel, Field

from ...adapters.approvers import Approvers
from ...core.context import Caller
from ...core.errors import ApiError, NoSessionError
from ...core.events import Answers, Decision
from ...sessions import lists, transcript
from ...sessions.views import Session
from ...stores.contract import Key
from ...turns import approvals
from ...turns.background import POLL_SECONDS
from ...turns.policies import filing
from ...turns.policies.authority import KeptError
from ...turns.policies.pauses import Pause, addressed, session_of
from ...turns.turn import Turn
from ...turns.values import Feature, TurnRequest
from ..auth import EVERY_ROLE, check_role
from ..requests import read_json, validate
from ..server import Server, server_of
from . import schemas
from .schemas import BEARER, ERRORS, Json, json_body
from .sessions import Authenticated

FILING_SECONDS = 2
MOST_TEXT = 4000
router = APIRouter(prefix="/approvals", tags=["approvals"], responses=ERRORS, dependencies=BEARER)


class Asked(BaseModel):
    id: str
    user: str
    session_id: str
    agent: str
    tool: str
    arguments: Json
    role: str
    asked_at: str
    prompt: str = Field(description="The user's message that led to the call")
    text: str = Field(description="What the agent said as it paused")
    question: Any = Field(default=None, description="If the agent's own code asks one")


class InboxPage(BaseModel):
    approvals: list[Asked]
    next: str | None


class Verdict(schemas.Decision):
    id: str = ""


class Decided(BaseModel):
    id: str
    user: str
    session_id: str
    status: schemas.Status = Field(description="`paused` while other answers are missing")


class Inbox(Feature):
    def __init__(self, server: Server, approvers: Approvers) -> None:
        self.approvers, self._server = approvers, server
        self.filing: list[asyncio.Task[None]] = []

    def routes(self, app: FastAPI) -> None:
        app.state.inbox = self
        app.include_router(router)

    @asynccontextmanager
    async def lifespan(self) -> AsyncIterator[None]:
        if self.approvers.rules:
            earlier = filing.file_earlier_pauses(self._server.sessions, self.approvers)
            self.filing = [asyncio.create_task(earlier)]
        try:
            yield
        finally:
            for task in self.filing:
                task.cancel()
            await asyncio.gather(*self.filing, return_exceptions=True)


@router.get("", response_model_exclude_unset=True)
async def list_approvals(
    request: Request,
    caller: Authenticated,
    limit: Annotated[int, Query(ge=1, le=200, description="Of sessions")] = 50,
    cursor: str = "",
) -> InboxPage:
    """Those that the caller may decide, newest first. Pass `next` as `cursor` until it is null."""
    server, inbox = server_of(request), request.app.state.inbox
    if inbox.filing:
        await asyncio.wait(inbox.filing, timeout=FILING_SECONDS)
    roles = [""] if caller.roles is EVERY_ROLE else filter(None, caller.roles)
    tags = [filing.ANY_ROLE + role for role in roles]
    found = await server.sessions.tagged([tags], limit + 1, lists.position_of(cursor))
    shown = []
    for each in found[:limit]:
        session = filing.viewed(server.sessions, each.key, each.head)
        for pause in await filing.pauses_of(server.sessions, session, inbox.approvers):
            for name, role in pause.open_roles().items():
                if role in caller.roles and _is_anothers(caller, each.key):
                    with suppress(NoSessionError):
                        shown.append(await _asked(server, session, pause, name, role))
    return InboxPage(approvals=shown, next=found[limit - 1].cursor if found[limit:] else None)


async def _asked(server: Server, session: Session, pause: Pause, name: str, role: str) -> Asked:
    record = first = pause.record
    while first.prompt is None and first.parent:
        [first] = await session.records([first.parent])
    call, key = record.approvals[name], session.key
    asked = Asked(
        id=addressed(name, key),
        user=key.user,
        session_id=key.session_id,
        agent=server.turns.roster.owner(session.head),
        tool=call.tool,
        arguments=call.arguments,
        role=role,
        asked_at=transcript.iso_time(record.at),
        prompt=_cut(first.prompt or ""),
        text=_cut(record.text),
    )
    if name in record.questions:
        asked.question = record.questions[name]
    return asked


def _cut(text: str) -> str:
    return text if len(text) <= MOST_TEXT else f"{text[:MOST_TEXT]}…"


@router.post("/{approval}", status_code=202, openapi_extra=json_body(Verdict))
async def decide(request: Request, approval: str, caller: Authenticated) -> Decided:
    """With the last answer of its pause, the turn goes on in the background, as its requester."""
    server, body = server_of(request), validate(Verdict, await read_json(request))
    if not (caller.roles or caller.roles is EVERY_ROLE):
        raise ApiError("forbidden", "To decide an approval needs a role, and you have none.")
    key, pause, name = await _find(server, request.app.state.inbox.approvers, approval)
    said = Decision(body.approved is not False, body.arguments, body.reason, body.answer)
    answers = Answers({name: _authorised(caller, key, pause, name, said)})

    async def plan(session: Session) -> TurnRequest:
        turn = pause.record.turn
        approvals.refuse_used(session.head, answers)
        if not ((checkpoint := session.head.checkpoints.get(turn)) and checkpoint.paused):
            raise _not_found()
        return TurnRequest(answers, parent=turn, branch=True, moves_tip=turn == session.head.tip)

    requester = Caller(key.user, roles=server.settings.roles.get(key.user, frozenset()))
    turn = server.turns.start(requester, key.session_id, request.state.request_id, plan, True)
    decided = Decided(id=approval, user=key.user, session_id=key.session_id, status="running")
    try:
        await _begun(server, turn, answers)
    except KeptError:
        decided.status = "paused"
    return decided


async def _find(server: Server, approvers: Approvers, approval: str) -> tuple[Key, Pause, str]:
    if (key := session_of(approval)) and (session := await server.sessions.find(key)):
        if any(addressed(name, key) == approval for name in session.head.used_approvals):
            raise approvals.UsedError
        for pause in await Pause.all_in(session, approvers):
            for name in pause.roles():
                if addressed(name, key) == approval:
                    return key, pause, name
    raise _not_found()


def _authorised(caller: Caller, key: Key, pause: Pause, name: str, said: Decision) -> Decision:
    """It takes the role of the call as it was asked, and of the call as it will run."""
    if not _is_anothers(caller, key):
        raise ApiError("forbidden", "This call is your own, so someone else must decide it.")
    check_role(caller, role := pause.roles()[name])
    if name in pause.decided():
        raise approvals.UsedError
    if said.approved:
        check_role(caller, role := pause.role_to_run(name, said.arguments) or role)
    return replace(said, by=caller.user, role=role)


async def _begun(server: Server, turn: Turn, answers: Answers) -> None:
    """One who came second would otherwise wait for all of the turn that the first began."""
    while not (turn.began or turn.done):
        with suppress(TimeoutError):
            await asyncio.wait_for(turn.feed.changed(), POLL_SECONDS)
        session = None if turn.held_at else await server.sessions.find(turn.key)
        if session and not turn.held_at and answers.decisions.keys() & session.head.used_approvals:
            turn.stop(approvals.UsedError())
    await turn.accepted()


def _is_anothers(caller: Caller, key: Key) -> bool:
    """Or there is nobody else."""
    return caller.user != key.user or caller.roles is EVERY_ROLE


def _not_found() -> ApiError:
    return ApiError("not_found", "No call waits under this id. It may have been withdrawn.")
