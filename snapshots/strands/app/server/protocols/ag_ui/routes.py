"""`POST /ag-ui`, and the same body at `/invocations`."""

import logging
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from typing import Any

from ag_ui.core import RunAgentInput, RunStartedEvent, StateSnapshotEvent
from fastapi import APIRouter, FastAPI, Request, Response

from app.server.context import Caller
from app.server.errors import ApiError, internal_error
from app.server.protocols.ag_ui.events import encode, failed, finished, warning, warnings
from app.server.protocols.ag_ui.messages import Messages
from app.server.protocols.ag_ui.parts import upgrade
from app.server.protocols.ag_ui.planner import NothingToRunError, Planner
from app.server.sessions.formats import Record
from app.server.turns.turn import Turn
from app.server.web.auth import current_caller
from app.server.web.replies import KEEPALIVE, EventStream, attached
from app.server.web.requests import checked_session_id, read_json, validate
from app.server.web.routes.schemas import ERRORS, json_body
from app.server.web.server import Server, server_of

logger = logging.getLogger(__name__)
router = APIRouter(tags=["ag-ui"], responses=ERRORS)


def install(app: FastAPI, server: Server) -> None:
    server.turns.checkpoints = server.settings.checkpoint_turns
    server.body_handlers.append(_from_invocations)
    app.include_router(router)


@router.post(
    "/ag-ui",
    response_class=Response,
    responses={200: {"description": "AG-UI events", "content": {"text/event-stream": {}}}},
    openapi_extra=json_body(RunAgentInput),
)
async def run_agent(request: Request) -> Response:
    """Run the agent on a thread. The stream ends in `RUN_FINISHED` or `RUN_ERROR`."""
    caller = await current_caller(request)
    return _start(request, caller, await read_json(request))


async def _from_invocations(
    request: Request, caller: Caller, raw: dict[str, Any]
) -> Response | None:
    is_ag_ui = "threadId" in raw and "messages" in raw and raw.get("prompt") is None
    return _start(request, caller, raw) if is_ag_ui else None


def _start(request: Request, caller: Caller, raw: dict[str, Any]) -> Response:
    upgrade(raw)
    planner = Planner(validate(RunAgentInput, raw), server_of(request).sessions)
    thread = checked_session_id(planner.body.thread_id)
    turn = server_of(request).turns.start(caller, thread, request.state.request_id, planner.plan)
    if turn.error:  # too busy, which a load balancer must see as a 429
        raise turn.error
    return EventStream(turn, _run_frames(request, planner, turn))


async def _run_frames(
    request: Request, planner: Planner, turn: Turn
) -> AsyncGenerator[bytes, None]:
    body = planner.body
    yield encode(RunStartedEvent(thread_id=body.thread_id, run_id=body.run_id))
    records: list[Record] = []
    messages = Messages(body.messages)
    try:
        while True:
            try:
                with attached(request, turn):
                    async with aclosing(_turn_frames(planner, turn, messages)) as frames:
                        async for frame in frames:
                            yield frame
            except ApiError as error:
                if turn.feed.events or not planner.skip_files(error):
                    raise
            else:
                records.append(turn.record)
                if turn.record.paused or not planner.prompt_waits:
                    break
            turns = server_of(request).turns
            turn = turns.start(turn.caller, body.thread_id, turn.request_id, planner.plan)
        last = finished(body, records)
    except NothingToRunError:
        last = finished(body, records)
    except ApiError as error:
        with suppress(ApiError):  # the next run will fail too, and try again
            await planner.note_failure(turn.key, error)
        last = failed(error, turn.request_id)
    except Exception:
        logger.exception("request_id=%s failed", turn.request_id)
        last = failed(internal_error(), turn.request_id)
    yield encode(last)


async def _turn_frames(
    planner: Planner, turn: Turn, messages: Messages
) -> AsyncGenerator[bytes, None]:
    while not (turn.began or turn.done):
        await turn.accepted()
        yield KEEPALIVE
    if turn.began:
        yield encode(*(warning(code, text) for code, text in planner.warnings.items()))
    messages.begin_turn(planner.client_results & {call.id for call in turn.record.resumed})
    async for events in turn.feed.follow():
        yield encode(*(made for event in events for made in messages.add(event))) or KEEPALIVE
    yield encode(*messages.end_turn())
    yield encode(*warnings(await turn.result()))
    # A snapshot replaces the client's state, so an agent that publishes nothing sends none.
    if turn.shared or planner.rewound or planner.imported:
        yield encode(StateSnapshotEvent(snapshot=turn.shared))
