"""The edge of the application: request ids, stalled bodies, and one shape for every error."""

import asyncio
import logging
import re
import secrets
import sys

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..core import process
from ..core.errors import STATUS, ApiError, StartupError, internal_error
from ..core.settings import Settings
from .auth import not_started
from .origins import Cors
from .prefix import Prefix, is_mounted
from .replies import particulars
from .requests import invalid
from .server import server_of

logger = logging.getLogger(__name__)
REQUEST_ID = re.compile(r"[\w.:-]{1,128}", re.ASCII)


def install(app: FastAPI) -> None:
    settings: Settings = app.state.server.settings
    app.add_middleware(Prefix, settings.root_path)
    app.add_middleware(Boundary, settings)
    if settings.cors_origins:
        app.add_middleware(Cors, settings.cors_origins)
    for kind in (ApiError, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _error_response)


async def _error_response(request: Request, raised: Exception) -> Response:
    error = _as_api_error(raised)
    body = {"code": error.code, "message": error.message}
    body |= particulars(error, request.state.request_id)
    headers = raised.headers if isinstance(raised, HTTPException) else None
    return JSONResponse({"error": body}, error.status, {**error.headers, **(headers or {})})


def _as_api_error(error: Exception) -> ApiError:
    if isinstance(error, RequestValidationError):
        return invalid(error.errors()[0])
    if isinstance(error, HTTPException):
        codes = [code for code, status in STATUS.items() if status == error.status_code]
        code = codes[0] if len(codes) == 1 else f"http_{error.status_code}"
        return ApiError(code, str(error.detail), error.status_code)
    return error if isinstance(error, ApiError) else internal_error()


class Boundary:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app, self._settings = app, settings

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def without_traceback(message: Message) -> None:
            failed = message["type"] == "lifespan.startup.failed"
            if failed and isinstance(error := sys.exception(), StartupError | ApiError):
                message["message"] = str(error)
            await send(message)

        if scope["type"] == "http":
            with process.inside():
                receive, send = self._timed(process.outside(receive)), process.outside(send)
                await self._request(Request(scope), receive, send)
        else:
            await self._app(scope, receive, without_traceback)

    def _timed(self, receive: Receive) -> Receive:
        seconds: float | None = self._settings.request_timeout_seconds

        async def timed() -> Message:
            nonlocal seconds
            try:
                async with asyncio.timeout(seconds):
                    message = await receive()
            except TimeoutError:
                text = (
                    f"No more of the body came for {seconds:g} s (AGENT_REQUEST_TIMEOUT_SECONDS)."
                )
                raise ApiError("request_timeout", text) from None
            seconds = seconds if message.get("more_body") else None
            return message

        return timed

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
            app = self._app
            if is_mounted(request.scope) and not server_of(request).is_serving:
                app = await _error_response(request, not_started())
            await app(request.scope, receive, with_request_id)
        except Exception:
            logger.exception("request_id=%s failed", request_id)
            if not started:
                response = await _error_response(request, internal_error())
                await response(request.scope, receive, with_request_id)
