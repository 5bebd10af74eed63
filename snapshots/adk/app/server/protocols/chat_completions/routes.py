"""`POST /v1/chat/completions`."""

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.responses import JSONResponse

from app.server.errors import ApiError
from app.server.protocols.chat_completions import schemas, tasks
from app.server.protocols.chat_completions.clients import TASKS, Client
from app.server.protocols.chat_completions.output import Completion
from app.server.protocols.chat_completions.planner import Planner
from app.server.protocols.openai import models
from app.server.protocols.openai.errors import OpenAIRoute, unretried
from app.server.settings import EnvSettings, load_settings
from app.server.turns.watching import Ended
from app.server.web.auth import authenticated
from app.server.web.replies import EventStream, attached, session_header
from app.server.web.requests import read_json
from app.server.web.routes.schemas import ERRORS, json_body
from app.server.web.server import Server, server_of

router = APIRouter(tags=["chat completions"], route_class=OpenAIRoute, responses=ERRORS)


class ChatSettings(EnvSettings):
    chat_client_tools: bool = False


def install(app: FastAPI, server: Server) -> None:
    server.turns.checkpoints = server.settings.checkpoint_turns
    app.state.chat_client_tools = load_settings(ChatSettings).chat_client_tools
    app.state.started_chains = {}
    models.install(app, TASKS)
    app.include_router(router)


@router.post(
    "/v1/chat/completions",
    response_class=Response,
    responses={200: {"content": {"application/json": {}, "text/event-stream": {}}}},
    openapi_extra=json_body(schemas.CreateCompletion),
)
async def create_completion(request: Request) -> Response:
    """Run one turn, after the one that `messages` ends with."""
    server, request_id = server_of(request), request.state.request_id
    caller = await authenticated(request)
    body = schemas.parse(await read_json(request))
    client = Client.of(request, caller, body)
    if client.is_task:
        record = await tasks.answer(server.turns, client.caller, request_id, body)
        if body.stream:
            return EventStream(None, Completion(body).frames(Ended(record), request_id))
        return JSONResponse(Completion(body).whole(record))
    planner = Planner(request, client, body)
    turn = await planner.start()
    completion = Completion(body, planner.warnings)
    # With AGENT_AUTH=none an id is a secret, and anyone may guess how a chat begins.
    is_secret = server.settings.auth == "none" and not client.session_id
    headers = {} if is_secret else session_header(turn.key.session_id)
    with attached(request, turn):
        try:
            if body.stream:
                await turn.accepted()
                frames = planner.refusals.noting(turn, completion.frames(turn, request_id))
                return EventStream(turn, frames, headers)
            record = await turn.result()
        except ApiError as error:
            await planner.refusals.note(turn)
            raise unretried(error) from None
    await planner.refusals.note(turn)
    return JSONResponse(completion.whole(record, turn.feed.events), headers=headers)
