"""The edge of the application: request ids, and one shape for every error."""

import logging
import re
import secrets
import sys

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..core.errors import STATUS, ApiError, StartupError, internal_error
from .replies import error_response
from .requests import invalid

logger = logging.getLogger(__name__)
REQUEST_ID = re.compile(r"[\w.:-]{1,128}", re.ASCII)


def install(app: FastAPI) -> None:
    app.add_middleware(Boundary)
    for kind in (ApiError, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _handle)


async def _handle(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        return error_response(request, invalid(error.errors()[0]))
    if isinstance(error, HTTPException):
        status = error.status_code
        codes = [code for code in STATUS if STATUS[code] == status]
        code = codes[0] if len(codes) == 1 else f"http_{status}"
        response = error_response(request, ApiError(code, str(error.detail), status))
        response.headers.update(error.headers or {})
        return response
    return error_response(request, error if isinstance(error, ApiError) else internal_error())


class Boundary:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            await self._request(Request(scope), receive, send)
            return

        async def without_traceback(message: Message) -> None:
            error = sys.exception()
            if message["type"] == "lifespan.startup.failed" and isinstance(
                error, StartupError | ApiError
            ):
                message["message"] = str(error)
            await send(message)

        await self._app(scope, receive, without_traceback)

    async def _request(self, request: Request, receive: Receive, send: Send) -> None:
        given = request.headers.get("x-request-id", "")
        request_id = given if REQUEST_ID.fullmatch(given) else secrets.token_hex(8)
        request.state.request_id = request_id
        started = False

        async def with_request_id(message: Message) -> None:
            nonlocal started
            if message["type"] == "http.response.start":
                started = True
                message["headers"] = [*message["headers"], (b"x-request-id", request_id.encode())]
                if message["status"] == STATUS["request_timeout"]:
                    message["headers"].append((b"connection", b"close"))
            await send(message)

        try:
            await self._app(request.scope, receive, with_request_id)
        except Exception:
            logger.exception("request_id=%s failed", request_id)
            if not started:
                response = error_response(request, internal_error())
                await response(request.scope, receive, with_request_id)
