"""`POST /invocations`: one turn, as JSON or as a stream."""

import json
import uuid
from collections.abc import AsyncGenerator
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse

from app.server.errors import ApiError
from app.server.events import Answers, Decision, Prompt, Text
from app.server.files import File
from app.server.sessions import transcript
from app.server.stores.contract import is_valid_id
from app.server.turns.request import TurnRequest
from app.server.turns.turn import Turn
from app.server.web.auth import current_caller
from app.server.web.replies import KEEPALIVE, EventStream, attached, data_frame, session_header
from app.server.web.requests import digest, named_session, prefers_stream, read_json, validate
from app.server.web.routes.schemas import ERRORS, Invocation, Reply, json_body
from app.server.web.server import server_of

router = APIRouter(tags=["turns"], responses=ERRORS)


@router.post(
    "/invocations",
    response_model=Reply,
    responses={200: {"content": {"text/event-stream": {}}}},
    openapi_extra=json_body(Invocation),
)
async def invoke(request: Request) -> Response:
    """Run one turn. Name the session in the body or in `X-Session-Id`, or get a new one."""
    server = server_of(request)
    caller = await current_caller(request)
    raw = await read_json(request)
    for handler in server.body_handlers:
        if response := await handler(request, caller, raw):
            return response
    body = validate(Invocation, raw)
    session_id = named_session(request, body.session_id)
    ask = turn_request(body, session_id, request.headers.get("idempotency-key"))
    session_id = session_id or str(uuid.uuid4())
    headers = session_header(session_id)
    turn = server.turns.start(caller, session_id, request.state.request_id, ask)
    with attached(request, turn):
        if body.stream or (body.stream is None and prefers_stream(request)):
            await turn.accepted()
            return EventStream(turn, _frames(turn), headers)
        await turn.result()
    return JSONResponse(transcript.reply(turn.record, turn.key.session_id), headers=headers)


def turn_request(body: Invocation, session_id: str | None, key: str | None) -> TurnRequest:
    decisions = {
        said.id: Decision(said.approved is not False, said.arguments, said.reason, said.answer)
        for said in body.approvals or ()
    }
    files = [File.decode(file.name, file.media_type, file.data) for file in body.files or ()]
    return TurnRequest(
        Answers(decisions) if decisions else Prompt.of(body.prompt or "", files),
        context=body.context or {},
        expect_turn=body.expect_turn,
        idempotency=None if key is None else _idempotency(body, session_id, key),
    )


def _idempotency(body: Invocation, session_id: str | None, key: str) -> tuple[str, str]:
    if session_id is None or not is_valid_id(key.encode("unicode_escape").decode()):
        raise ApiError(
            "invalid_request", "An Idempotency-Key is 1 to 256 characters, and needs a session id."
        )
    # Stored digests cover these fields always, and any other only when it is set.
    meaning = dict.fromkeys(("prompt", "context", "expect_turn", "approvals"))
    meaning |= body.model_dump(exclude={"session_id", "stream"}, exclude_none=True)
    return digest(key), digest(json.dumps(meaning, sort_keys=True))


async def _frames(turn: Turn) -> AsyncGenerator[bytes, None]:
    async for events in turn.feed.follow():
        values = (event.text if isinstance(event, Text) else vars(event) for event in events)
        yield b"".join(map(data_frame, values)) or KEEPALIVE
    if error := turn.error:
        frame: dict[str, Any] = {"type": "error", "code": error.code, "error": error.message}
        frame["request_id"] = turn.request_id
        yield data_frame(frame | {"tool_calls": error.tool_calls} if error.tool_calls else frame)
    else:
        yield data_frame({"type": "done", **transcript.reply(turn.record, turn.key.session_id)})
