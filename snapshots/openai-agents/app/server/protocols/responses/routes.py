"""`/v1/responses`, and `/responses` for hosts that add no prefix."""

import re
from collections.abc import AsyncGenerator

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.responses import JSONResponse

from ...conversations import deleting, responses
from ...conversations.addresses import Address
from ...conversations.retries import Retries
from ...core.errors import ApiError
from ...core.settings import load_settings
from ...sessions.views import HeldSession
from ...turns.reading import Reader
from ...turns.values import Feature, Finished, Prepared
from ...web.auth import authenticated, current_caller, person
from ...web.replies import EventStream, attached, session_header
from ...web.requests import read_json
from ...web.routes.schemas import BEARER, json_body
from ...web.server import Server, server_of
from ..openai import models
from ..openai.errors import OpenAIRoute
from . import foundry, inputs, listing, schemas
from .notes import AsCalls, Step
from .output import final_response
from .planner import Planner, note_response
from .settings import ResponsesSettings, settings_of
from .streams import current_response, frames, own_frames, with_done

router = APIRouter(
    tags=["responses"],
    route_class=OpenAIRoute,
    responses={"default": {"model": schemas.ResponsesError, "description": "An error"}},
)


class ResponsesFeature(Feature):
    def __init__(self, server: Server) -> None:
        self._server = server
        self._settings, self._retries = load_settings(ResponsesSettings), Retries(server)

    def routes(self, app: FastAPI) -> None:
        app.state.responses, app.state.responses_retries = self._settings, self._retries
        models.install(app)
        app.include_router(router, prefix="/v1")
        app.include_router(router)

    async def prepare(self, session: HeldSession, prepared: Prepared) -> Prepared:
        noted = prepared.request.memo.get(responses.NOTES, {}).get("steps", ())
        as_calls = AsCalls([[Step(*step) for step in steps] for steps in noted])
        return await as_calls.prepare(session, prepared)

    async def before_commit(self, session: HeldSession, finished: Finished) -> None:
        await note_response(self._server, session, finished)


@router.post(
    "/responses",
    response_model=schemas.ResponseObject,
    responses={200: {"content": {"text/event-stream": {}}}},
    openapi_extra=json_body(schemas.CreateResponse),
)
async def create_response(request: Request) -> Response:
    """Run one turn: after `previous_response_id` or replayed items, in `conversation`, or afresh."""
    caller = await authenticated(request)
    body = schemas.parse(raw := await read_json(request))
    await inputs.read_files(body.items, Reader(server_of(request).features))
    planner = Planner(
        request, person(request, caller, body.user), body, schemas.without_effect(raw)
    )
    request_id = request.state.request_id
    session_id = await planner.session_id()
    headers = foundry.reply_headers(session_id) | session_header(session_id)
    if body.background:
        begun = await planner.start_in_background(session_id)
        if body.stream:
            return EventStream(None, _ended(request, frames(begun, request_id)), headers)
        return JSONResponse(current_response(begun, request_id), headers=headers)
    turn = planner.start(session_id)
    with attached(request, turn):
        try:
            if body.stream:
                await turn.accepted()
                events = planner.refusals.noting(turn, own_frames(turn))
                return EventStream(turn, _ended(request, events), headers)
            record = await turn.result()
        except ApiError:
            await planner.refusals.note(turn)
            raise
    await planner.refusals.note(turn)
    return JSONResponse(final_response(record, turn.feed.events), headers=headers)


@router.get(
    "/responses/{response_id}",
    response_model=schemas.ResponseObject,
    responses={200: {"content": {"text/event-stream": {}}}},
    dependencies=BEARER,
)
async def read_response(
    request: Request, response_id: str, stream: str = "false", starting_after: str = "-1"
) -> Response:
    """A response as it stands, or with `stream=true` its events after `starting_after`."""
    address, request_id = await _address(request, response_id), request.state.request_id
    if stream.lower() not in ("true", "false"):
        raise ApiError("invalid_request", "stream: send true or false.")
    if not re.fullmatch(r"-?\d{1,12}", starting_after, re.ASCII):
        raise ApiError("invalid_request", "starting_after: send an event's sequence_number.")
    turn = await responses.find(server_of(request).watcher, address)
    if stream.lower() == "true":
        return EventStream(None, _ended(request, frames(turn, request_id, int(starting_after))))
    return JSONResponse(current_response(turn, request_id))


@router.get(
    "/responses/{response_id}/input_items", response_model=schemas.ItemList, dependencies=BEARER
)
async def list_input_items(
    request: Request,
    response_id: str,
    after: str | None = None,
    limit: str = "20",
    order: str = "desc",
) -> Response:
    """A page of what a response was made from: its own input, and the turns that led to it."""
    address, watcher = await _address(request, response_id), server_of(request).watcher
    turn = await responses.find(watcher, address)
    session = await watcher.look(address.key)
    page = listing.page(await listing.all_input(session, turn.record), after, limit, order)
    return JSONResponse(page | {"warnings": session.warnings} if session.warnings else page)


@router.post(
    "/responses/{response_id}/cancel", response_model=schemas.ResponseObject, dependencies=BEARER
)
async def cancel_response(request: Request, response_id: str) -> Response:
    """Stop a background response and roll its turn back. One that has ended stays as it is."""
    turn = await responses.cancel(server_of(request), await _address(request, response_id))
    return JSONResponse(current_response(turn, request.state.request_id))


@router.delete("/responses/{response_id}", dependencies=BEARER)
async def delete_response(request: Request, response_id: str) -> schemas.DeletedResponse:
    """Erase a response. If later ones were built on it, its text goes with the last of them."""
    await deleting.delete(server_of(request), await _address(request, response_id))
    return schemas.DeletedResponse(id=response_id)


def _ended(request: Request, events: AsyncGenerator[bytes, None]) -> AsyncGenerator[bytes, None]:
    return with_done(events) if settings_of(request).responses_done else events


async def _address(request: Request, response_id: str) -> Address:
    caller = await current_caller(request)
    return await responses.address_of(server_of(request).sessions, caller.user, response_id)
