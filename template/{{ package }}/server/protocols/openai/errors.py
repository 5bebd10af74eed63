"""Errors in the OpenAI API's shape."""

import logging
import re
from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import Request, Response
from fastapi.responses import JSONResponse
from fastapi.routing import APIRoute

from ...core.errors import ApiError, internal_error
from ...web.replies import particulars
from ...web.routes.schemas import Json

logger = logging.getLogger(__name__)
TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
# How a message about one parameter begins. Pydantic adds `.str` where text is one of its forms.
PARAMETER = re.compile(r"([\w.]+?)(\.str)?: ")


def problem(error: ApiError, request_id: str) -> Json:
    kind = "server_error" if error.status >= 500 else "invalid_request_error"
    named = PARAMETER.match(error.message) if error.status == 400 else None
    return {
        "message": error.message,
        "type": TYPES.get(error.status, kind),
        "param": named[1] if named else None,
        "code": error.code,
        **particulars(error, request_id),
    }


def unretried(error: ApiError) -> ApiError:
    """Some clients repeat a failed request whatever its headers say, and with it the tools that
    ran. 400 is the one status that none of them repeats."""
    if error.tool_calls:
        error.status = 400
    return error


class OpenAIRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handler = super().get_route_handler()

        async def handle(request: Request) -> Response:
            try:
                return await handler(request)
            except ApiError as refused:
                error = refused
            except Exception:
                logger.exception("request_id=%s failed", request.state.request_id)
                error = internal_error()
            # The SDKs would repeat a 409 or a 5xx by themselves, and with it the tools that ran.
            headers = error.headers | {"x-should-retry": "false"}
            body = {"error": problem(error, request.state.request_id)}
            return JSONResponse(body, error.status, headers)

        return handle
