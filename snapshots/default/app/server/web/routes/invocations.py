"""`POST /invocations`: one turn, as JSON or as a stream. `GET /agents`: who can take it."""

import json
import os
import uuid
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse

from ...core.context import Caller
from ...core.errors import ApiError
from ...core.events import Answers, Decision, Prompt
from ...sessions import transcript
from ...sessions.formats import Record, digest
from ...stores.contract import Key, is_valid_id
from ...turns import spoken
from ...turns.background import start_in_background
from ...turns.reading import Reader
from ...turns.values import Feature, TurnRequest
from ..auth import authenticated, current_caller
from ..replies import EventStream, attached, session_header
from ..requests import checked_session_id, named_session, prefers_stream, read_json, validate
from ..server import Server, server_of
from .frames import frames, reply
from .schemas import BEARER, ERRORS, Accepted, Agents, Invocation, Reply, ServedAgent, json_body

FOUNDRY_SESSION = "FOUNDRY_AGENT_SESSION_ID"
router = APIRouter(tags=["turns"], responses=ERRORS)


@router.get("/agents", dependencies=BEARER)
async def list_agents(request: Request) -> Agents:
    """The first is the default."""
    await authenticated(request)
    return Agents(agents=[ServedAgent(name=name) for name in server_of(request).agents])


@router.post(
    "/invocations",
    response_model=Reply,
    responses={200: {"content": {"text/event-stream": {}}}, 202: {"model": Accepted}},
    openapi_extra=json_body(Invocation),
)
async def invoke(request: Request) -> Response:
    """Run one turn. Name the session in the body or in `X-Session-Id`, or get a new one."""
    server = server_of(request)
    caller = await current_caller(request)
    raw = await read_json(request)
    for feature in server.features:
        if isinstance(response := await feature.invoked(request, caller, raw), Response):
            return response
    body = validate(Invocation, raw)
    session_id = named_session(request, body.session_id) or _foundry_session(request)
    key = request.headers.get("idempotency-key")
    ask = await turn_request(body, session_id, key, server.features)
    request_id = request.state.request_id
    # A client that sends only a prompt, like the AgentCore CLI, may show and send only text.
    asks = server.settings.text_approvals and raw.keys() == {"prompt"}
    may_answer = asks or (isinstance(ask.input, Prompt) and spoken.is_answer(ask.input))
    found = session_id and may_answer and await server.sessions.find(Key(caller.user, session_id))
    if found:
        ask = await spoken.heard(server.turns, found, caller, request_id, ask)
    session_id = session_id or str(uuid.uuid4())
    headers = session_header(session_id) | {"x-agent-session-id": quote(session_id)}
    if body.background and not body.stream:
        answer = await in_background(server, caller, session_id, request_id, ask)
        return JSONResponse(answer, 202 if answer["status"] == "running" else 200, headers)
    turn = server.turns.start(caller, session_id, request_id, ask, bool(body.background))
    with attached(request, turn):
        if body.stream or (body.stream is None and prefers_stream(request)):
            await turn.accepted()
            return EventStream(turn, frames(turn, session_id, request_id, asks=asks), headers)
        await turn.result()
    return JSONResponse(reply(turn.record, session_id, asks), headers=headers)


async def in_background(
    server: Server, caller: Caller, session_id: str, request_id: str, ask: TurnRequest
) -> dict[str, Any]:
    """Word that the turn has begun, or else the reply that its Idempotency-Key had before."""
    started = await start_in_background(
        server.turns, server.watcher, caller, session_id, request_id, ask, ask.idempotency
    )
    if isinstance(started, Record):
        return transcript.reply(started, session_id)
    return Accepted(session_id=session_id, turn=started.turn, status="running").model_dump()


async def turn_request(
    body: Invocation,
    session_id: str | None,
    key: str | None,
    features: Sequence[Feature],
    save: bool = True,
) -> TurnRequest:
    if not save and (body.approvals or body.background or key is not None):
        message = "A turn with approvals, background or an idempotency key must be saved."
        raise ApiError("invalid_request", message)
    decisions = {
        said.id: Decision(said.approved is not False, said.arguments, said.reason, said.answer)
        for said in body.approvals or ()
    }
    reader = Reader(features)
    files = [await reader.read(file.name, file.media_type, file.data) for file in body.files or ()]
    said = (body.prompt or "") if body.input is None else body.input
    return TurnRequest(
        Answers(decisions) if decisions else Prompt.of(said, files),
        context=body.context or {},
        expect_turn=body.expect_turn,
        parent=body.from_turn,
        idempotency=None if key is None else _idempotency(body, session_id, key),
        save=save,
        agent=body.agent,
    )


def _foundry_session(request: Request) -> str | None:
    named = request.query_params.get("agent_session_id") or os.environ.get(FOUNDRY_SESSION)
    return checked_session_id(named) if named else None


def _idempotency(body: Invocation, session_id: str | None, key: str) -> tuple[str, str]:
    if session_id is None or not is_valid_id(key.encode("unicode_escape").decode()):
        raise ApiError(
            "invalid_request", "An Idempotency-Key is 1 to 256 characters, and needs a session id."
        )
    # Stored digests cover these fields always, and any other only when it is set.
    meaning = dict.fromkeys(("prompt", "context", "expect_turn", "approvals"))
    meaning |= body.model_dump(exclude={"session_id", "stream", "background"}, exclude_none=True)
    return digest(key), digest(json.dumps(meaning, sort_keys=True))
