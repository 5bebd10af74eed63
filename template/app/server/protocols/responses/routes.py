"""`/v1/responses`, and `/responses` for hosts that add no prefix."""

from collections.abc import AsyncGenerator, Iterable
from itertools import count

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.responses import JSONResponse

from app.server.errors import ApiError, NoSessionError
from app.server.protocols.responses import foundry, schemas, stored
from app.server.protocols.responses.errors import OpenAIRoute, problem
from app.server.protocols.responses.output import Output, final_response
from app.server.protocols.responses.planner import Planner
from app.server.turns.turn import Turn
from app.server.web.auth import current_caller
from app.server.web.replies import KEEPALIVE, EventStream, attached, data_frame, session_header
from app.server.web.requests import read_json
from app.server.web.routes.schemas import BEARER, Json, json_body
from app.server.web.server import Server, server_of

router = APIRouter(
    tags=["responses"],
    route_class=OpenAIRoute,
    responses={"default": {"model": schemas.ResponsesError, "description": "An error"}},
)


def install(app: FastAPI, server: Server) -> None:
    server.turns.checkpoints = server.settings.checkpoint_turns
    app.state.started_chains = {}
    app.include_router(router, prefix="/v1")
    app.include_router(router)


@router.post(
    "/responses",
    response_model=schemas.ResponseObject,
    responses={200: {"content": {"text/event-stream": {}}}},
    openapi_extra=json_body(schemas.CreateResponse),
)
async def create_response(request: Request) -> Response:
    """Run one turn: after `previous_response_id`, in `conversation`, or in a new session."""
    caller = await current_caller(request)
    body = schemas.parse(await read_json(request))
    turn = await Planner(request, body).start(caller)
    session_id = turn.key.session_id
    headers = foundry.reply_headers(session_id) | session_header(session_id)
    with attached(request, turn):
        if body.stream:
            await turn.accepted()
            is_live = server_of(request).settings.stream_text == "live"
            return EventStream(turn, _frames(turn, is_live), headers)
        return JSONResponse(final_response(await turn.result()), headers=headers)


@router.get("/responses/{response_id}", response_model=schemas.ResponseObject, dependencies=BEARER)
async def read_response(request: Request, response_id: str) -> Response:
    """A stored response, as it was first sent."""
    sessions, caller = server_of(request).sessions, await current_caller(request)
    if request.query_params.get("stream", "false").lower() != "false":
        raise ApiError("unsupported_parameter", "stream: a stored response is not streamed.", 400)
    address = await stored.address(sessions, caller.user, response_id)
    try:
        session = await sessions.read(address.key)
    except NoSessionError:
        raise stored.NoResponseError from None
    return JSONResponse(final_response(await address.record(session)))


@router.delete("/responses/{response_id}", dependencies=BEARER)
async def delete_response(request: Request, response_id: str) -> schemas.DeletedResponse:
    """Make a response unreadable, and unusable as a parent. Later responses keep their history."""
    sessions, caller = server_of(request).sessions, await current_caller(request)
    await stored.delete(sessions, await stored.address(sessions, caller.user, response_id))
    return schemas.DeletedResponse(id=response_id)


async def _frames(turn: Turn, is_live: bool) -> AsyncGenerator[bytes, None]:
    numbers = count()

    def encode(events: Iterable[Json]) -> bytes:
        return b"".join(
            b"event: %b\n%b"
            % (event["type"].encode(), data_frame(event | {"sequence_number": next(numbers)}))
            for event in events
        )

    try:
        while not turn.began:  # the response has no id until the turn has its session
            yield KEEPALIVE
            await turn.accepted()
    except ApiError as error:
        yield encode([_error_event(problem(error, turn.request_id))])
        return
    output = Output(turn.record)
    begun = output.response("in_progress")
    yield encode({"type": f"response.{s}", "response": begun} for s in ("created", "in_progress"))
    async for events in turn.feed.follow():
        shown = events if is_live else []  # held text would come after the calls that it led to
        yield encode(made for event in shown for made in output.add(event)) or KEEPALIVE
    if turn.error:
        failure = problem(turn.error, turn.request_id)
        response = output.response("failed", failure)
        yield encode([_error_event(failure), {"type": "response.failed", "response": response}])
    else:
        if not is_live:
            yield encode(made for event in turn.record.events for made in output.add(event))
        yield encode(output.end())
        response = final_response(turn.record)
        yield encode([{"type": f"response.{response['status']}", "response": response}])


def _error_event(failure: Json) -> Json:
    # OpenAI documents the flat fields, but its SDK raises only for the nested ones.
    return {**failure, "type": "error", "error": failure}
