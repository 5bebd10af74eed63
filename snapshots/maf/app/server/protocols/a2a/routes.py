"""`POST /a2a`, `/a2a/{name}` and the cards. The SDK gets a body only once it has been checked."""

import asyncio
import json
from collections.abc import AsyncGenerator, AsyncIterable
from contextlib import suppress
from decimal import Decimal
from typing import Any

from a2a.compat.v0_3 import conversions
from a2a.compat.v0_3 import types as legacy
from a2a.server.context import ServerCallContext
from a2a.server.jsonrpc_models import InvalidParamsError, InvalidRequestError, JSONParseError
from a2a.server.request_handlers import build_error_response
from a2a.server.routes import DefaultServerCallContextBuilder
from a2a.server.routes.jsonrpc_dispatcher import JsonRpcDispatcher
from a2a.utils.constants import AGENT_CARD_WELL_KNOWN_PATH
from a2a.utils.errors import ContentTypeNotSupportedError
from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.responses import JSONResponse
from google.protobuf.json_format import ParseError  # type: ignore[import-untyped, unused-ignore]
from google.protobuf.message import DecodeError  # type: ignore[import-untyped, unused-ignore]
from pydantic import BaseModel, Field, ValidationError
from sse_starlette import EventSourceResponse

from ...conversations import tasks
from ...conversations.deliveries import note_delivery
from ...core.errors import ApiError
from ...core.settings import load_settings
from ...sessions.views import HeldSession
from ...turns.feed import KEEPALIVE_SECONDS
from ...turns.values import Feature, Finished, Prepared
from ...web.auth import current_caller
from ...web.replies import KEEPALIVE, EventStream, data_frame
from ...web.requests import NAMED, agent_in_path, read_json
from ...web.routes.schemas import ERRORS, json_body
from ...web.server import Server
from .card import PATH, A2aSettings, Cards
from .handler import AGENT, CALLER, REQUEST_ID, Handler

router = APIRouter(tags=["a2a"], responses=ERRORS)


class A2aFeature(Feature):
    def __init__(self, server: Server) -> None:
        self._server = server

    def routes(self, app: FastAPI) -> None:
        server = self._server
        app.state.a2a = JsonRpcDispatcher(Handler(server), CallContexts(), enable_v0_3_compat=True)
        needs_token = bool(server.authenticate) or server.settings.auth not in (None, "none")
        cards = Cards(app.title, [*server.agents], load_settings(A2aSettings), needs_token)
        for base, named in (("", []), (f"{PATH}/{{name}}", NAMED)):
            path = base + AGENT_CARD_WELL_KNOWN_PATH
            app.add_api_route(path, cards.read, name="read_card", tags=["a2a"], dependencies=named)
        app.include_router(router)

    async def prepare(self, session: HeldSession, prepared: Prepared) -> Prepared:
        await tasks.keep_failure(self._server.sessions, prepared.turn, session)
        return prepared

    async def before_commit(self, session: HeldSession, finished: Finished) -> None:
        note_delivery(session, finished)


class Call(BaseModel):
    """For /docs. A2A 1.0 also needs the header `A2A-Version: 1.0`."""

    jsonrpc: str = "2.0"
    id: str | int
    method: str = Field(examples=["SendMessage"])
    params: dict[str, Any]


DOCS: dict[str, Any] = {
    "responses": {200: {"content": {"text/event-stream": {}}}},
    "openapi_extra": json_body(Call),
}


@router.post(f"{PATH}/{{name}}/", include_in_schema=False, dependencies=NAMED)
@router.post(f"{PATH}/{{name}}", **DOCS, dependencies=NAMED)
@router.post(f"{PATH}/", include_in_schema=False)  # as clients with a base URL post
@router.post(PATH, **DOCS)
async def call_a2a(request: Request) -> Response:
    """One JSON-RPC call of A2A 1.0 or 0.3."""
    request.state.caller = await current_caller(request)
    request.state.agent = agent_in_path(request)
    try:
        body = await read_json(request)
    except ApiError as error:
        if error.status == 415:
            unread = ContentTypeNotSupportedError(error.message)
            return JSONResponse(build_error_response(None, unread), error.status)
        if error.status != 400:
            raise
        kind = InvalidRequestError if "JSON object" in error.message else JSONParseError
        return JSONResponse(build_error_response(None, kind(message=error.message)))
    if refusal := _unconvertible(body):
        return refusal
    response: Response = await request.app.state.a2a.handle_requests(Parsed(request, body))
    if isinstance(response, EventSourceResponse):
        # That one stops as soon as shutdown begins, and waits for ever for a reader that stalls.
        return EventStream(None, _frames(response.body_iterator))
    return response


class Parsed(Request):
    def __init__(self, request: Request, body: dict[str, Any]) -> None:
        super().__init__(request.scope)
        self._parsed = body

    async def json(self) -> dict[str, Any]:
        return self._parsed


class CallContexts(DefaultServerCallContextBuilder):
    def build(self, request: Request) -> ServerCallContext:
        context = super().build(request)
        context.state.update({CALLER: request.state.caller, REQUEST_ID: request.state.request_id})
        context.state[AGENT] = request.state.agent
        return context


def _unconvertible(body: dict[str, Any]) -> Response | None:
    """The SDK would call a 0.3 request with bad base64, say, an internal error."""
    try:
        _check_integers(body.get("params"))
        with suppress(ValidationError):  # which the SDK does report
            if body.get("method") in ("message/send", "message/stream"):
                sent = legacy.SendMessageRequest.model_validate(body | {"method": "message/send"})
                conversions.to_core_send_message_request(sent)
            elif body.get("method") == "tasks/get":
                conversions.to_core_get_task_request(legacy.GetTaskRequest.model_validate(body))
    except (ValueError, LookupError, OverflowError, ParseError, DecodeError) as error:
        refusal = InvalidParamsError(message=f"The params cannot be read: {error!s:.200}")
        call_id = body["id"] if isinstance(body.get("id"), str | int) else None
        return JSONResponse(build_error_response(call_id, refusal))
    return None


def _check_integers(value: Any) -> None:
    """Protobuf has only doubles, so the agent would get another number than was sent."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            _check_integers(item)
    elif isinstance(value, int) and abs(value) > 2**53 and Decimal(repr(float(value))) != value:
        raise ValueError("send an integer past 2^53 as a string")


async def _frames(events: AsyncIterable[Any]) -> AsyncGenerator[bytes, None]:
    source = aiter(events)
    while True:
        coming = asyncio.ensure_future(anext(source, None))
        try:
            while not (await asyncio.wait([coming], timeout=KEEPALIVE_SECONDS))[0]:
                yield KEEPALIVE
        finally:
            coming.cancel()
        if not (event := coming.result()):
            return
        reply = json.loads(event["data"])
        match reply:  # in 0.3 a pause ends its stream, and the SDK does not mark that
            case {"result": {"kind": "status-update", "status": {"state": "input-required"}}}:
                reply["result"]["final"] = True
        yield data_frame(reply)
