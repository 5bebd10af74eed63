"""Pages of other origins. Only one that is listed by name may use its user's cookies."""

from functools import partial

from fastapi import Request
from fastapi.middleware.cors import CORSMiddleware
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from ..core.errors import ApiError

EXPOSED = ("X-Session-Id", "X-Agent-Session-Id", "X-Request-Id", "Retry-After", "X-Should-Retry")


class Cors:
    def __init__(self, app: ASGIApp, origins: list[str]) -> None:
        cors = partial(
            CORSMiddleware, app, allow_methods=["*"], allow_headers=["*"], expose_headers=EXPOSED
        )
        self._named = set(origins) - {"*"}
        self._trusting = cors(self._named, allow_credentials=True, allow_private_network=True)
        self._plain = cors(origins)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_named = scope["type"] == "http" and Headers(scope=scope).get("origin") in self._named
        await (self._trusting if is_named else self._plain)(scope, receive, send)


def refuse_unlisted(request: Request, allowed: list[str]) -> None:
    """CORS only hides the reply from another site's page; this keeps its request from acting."""
    headers = request.headers
    origin = headers.get("origin", "").lower()
    is_own = origin.partition("://")[2] == headers.get("host", "").lower()
    is_own |= headers.get("sec-fetch-site") == "same-origin"
    is_listed = origin in allowed or ("*" in allowed and "cookie" not in headers)
    if origin and not (is_own or is_listed):
        raise ApiError("forbidden", "Pages of this origin are not listed in AGENT_CORS_ORIGINS.")
