"""`POST /ag-ui` and `/ag-ui/{name}`, `/connect` below each, and the same body at `/invocations`."""

import logging
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

from ag_ui.core import RunAgentInput
from fastapi import APIRouter, FastAPI, Request, Response

from ...conversations.refusals import Refusals
from ...core.context import Caller
from ...core.errors import ApiError, internal_error
from ...core.settings import load_settings
from ...sessions.formats import Record
from ...stores.contract import Key
from ...turns.turn import Turn
from ...turns.values import Feature
from ...web.auth import current_caller
from ...web.replies import KEEPALIVE, EventStream, attached
from ...web.requests import NAMED, agent_in_path, checked_session_id, read_json, validate
from ...web.routes.schemas import ERRORS, json_body
from ...web.server import Server, server_of
from . import loading
from .events import encode, failed, files, finished, started, warning, warnings
from .messages import Messages
from .page import AgUiSettings, Briefing, PageState
from .parts import upgrade
from .planner import NothingToRunError, Planner

logger = logging.getLogger(__name__)
router = APIRouter(tags=["ag-ui"], responses=ERRORS)
STREAM: dict[str, Any] = {
    "response_class": Response,
    "responses": {200: {"description": "AG-UI events", "content": {"text/event-stream": {}}}},
    "openapi_extra": json_body(RunAgentInput),
}
Frames = AsyncGenerator[bytes, None]


class AgUiFeature(Feature):
    def __init__(self, server: Server) -> None:
        settings = load_settings(AgUiSettings)
        self._briefings = {name: Briefing(settings, each) for name, each in server.agents.items()}

    def routes(self, app: FastAPI) -> None:
        app.state.ag_ui_briefings = self._briefings
        app.include_router(router)

    async def invoked(
        self, request: Request, caller: Caller, body: dict[str, Any]
    ) -> Response | None:
        is_ag_ui = "threadId" in body and "messages" in body and body.get("prompt") is None
        if not is_ag_ui:
            return None
        server_of(request).turns.roster.check(agent := body.get("agent"))
        return _start(request, caller, agent, body)


# Ahead of `/ag-ui/{name}`, which would take `connect` for a name.
@router.post("/ag-ui/{name}/connect", **STREAM, dependencies=NAMED)
@router.post("/ag-ui/connect", **STREAM)
async def load_thread(request: Request) -> Response:
    """A run that starts nothing: the thread as it is saved, then the turn that is running."""
    caller, agent = await current_caller(request), agent_in_path(request)
    body, key = _parse(caller, await read_json(request))
    frames = loading.frames(server_of(request), key, agent, body)
    return EventStream(None, _as_run(body, request.state.request_id, frames))


@router.post("/ag-ui/{name}", **STREAM, dependencies=NAMED)
@router.post("/ag-ui", **STREAM)
async def run_agent(request: Request) -> Response:
    """Run the agent on a thread. The stream ends in `RUN_FINISHED` or `RUN_ERROR`."""
    caller, agent = await current_caller(request), agent_in_path(request)
    return _start(request, caller, agent, await read_json(request))


def _parse(caller: Caller, raw: dict[str, Any]) -> tuple[RunAgentInput, Key]:
    upgrade(raw)
    body = validate(RunAgentInput, raw)
    return body, Key(caller.user, checked_session_id(body.thread_id))


def _start(request: Request, caller: Caller, agent: str | None, raw: dict[str, Any]) -> Response:
    (body, key), server = _parse(caller, raw), server_of(request)
    state = PageState(body.state, server.agent.adapter.framework)
    refusals = Refusals(server.sessions, key.user, key.session_id)
    planner = Planner(server, agent, body, refusals, request.app.state.ag_ui_briefings, state)
    turn = server.turns.start(caller, key.session_id, request.state.request_id, planner.plan)
    if turn.error:  # too busy, which a load balancer must see as a 429
        raise turn.error
    frames = _as_run(body, turn.request_id, _run_frames(request, planner, turn))
    return EventStream(turn, frames, is_last=False)


async def _as_run(body: RunAgentInput, request_id: str, frames: Frames) -> Frames:
    """Gives them their first event, and their last if they fail."""
    yield encode(started(body))
    try:
        async with aclosing(frames):
            async for frame in frames:
                yield frame
    except ApiError as error:
        yield encode(failed(body, error, request_id))
    except Exception:
        logger.exception("request_id=%s failed", request_id)
        yield encode(failed(body, internal_error(), request_id))


async def _run_frames(request: Request, planner: Planner, turn: Turn) -> Frames:
    body = planner.body
    records: list[Record] = []
    messages = Messages(body.messages)
    while True:
        try:
            with attached(request, turn):
                async with aclosing(_turn_frames(planner, turn, messages)) as frames:
                    async for frame in frames:
                        yield frame
        except NothingToRunError:
            break
        except ApiError as error:
            if turn.feed.events or not planner.can_do_with_less(error):
                if planner.saves and not planner.prompt_waits:
                    await planner.refusals.note(turn)
                raise
        else:
            records.append(turn.record)
            if turn.record.paused or not planner.prompt_waits:
                break
        turns = server_of(request).turns
        turn = turns.start(turn.caller, body.thread_id, turn.request_id, planner.plan)
    yield encode(finished(body, records))


async def _turn_frames(planner: Planner, turn: Turn, messages: Messages) -> Frames:
    while not (turn.began or turn.done):
        await turn.accepted()
        yield KEEPALIVE
    if turn.began:
        yield encode(*(warning(code, text) for code, text in planner.warnings.items()))
    messages.begin_turn(planner.client_results, turn.record.resumed)
    async for events in turn.feed.follow():
        yield encode(*(made for event in events for made in messages.add(event))) or KEEPALIVE
    yield encode(*messages.end_turn())
    record = await turn.result()
    yield encode(*files(record), *warnings(record))
    shared = planner.state.saved if turn.replayed else turn.shared
    if shared or planner.state.saved or planner.rewound or planner.imported:
        yield encode(planner.state.snapshot(shared))
