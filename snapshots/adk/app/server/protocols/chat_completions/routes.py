"""`POST /v1/chat/completions`."""

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.responses import JSONResponse

from ...conversations.retries import Retries
from ...core.errors import ApiError
from ...core.settings import EnvSettings, load_settings
from ...turns.reading import Reader
from ...turns.values import Feature
from ...turns.watching import Ended
from ...web.auth import authenticated
from ...web.replies import EventStream, attached, session_header
from ...web.requests import read_json
from ...web.routes.schemas import ERRORS, json_body
from ...web.server import Server, server_of
from ..openai import models
from ..openai.errors import OpenAIRoute, unretried
from . import messages, schemas, tasks
from .clients import TASKS, Client
from .output import Completion
from .planner import Planner

router = APIRouter(tags=["chat completions"], route_class=OpenAIRoute, responses=ERRORS)


class ChatSettings(EnvSettings):
    chat_client_tools: bool = False


class ChatCompletionsFeature(Feature):
    def __init__(self, server: Server) -> None:
        self._settings, self._retries = load_settings(ChatSettings), Retries(server)

    def routes(self, app: FastAPI) -> None:
        app.state.chat_client_tools = self._settings.chat_client_tools
        app.state.chat_retries = self._retries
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
    agent = None if body.model == TASKS else models.agent_for(server, body.model)
    await messages.read_files(body, Reader(server.features))
    if client.is_task:
        record = await tasks.answer(server.turns, client.caller, request_id, body, agent)
        if body.stream:
            return EventStream(None, Completion(body).frames(Ended(record), request_id))
        return JSONResponse(Completion(body).whole(record))
    planner = Planner(request, client, body, agent)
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
