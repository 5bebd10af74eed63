"""Keeps the OpenAI SDKs' automatic retries from running a turn twice.

They resend a request after a timeout or a broken connection, with no idempotency key but with a
count of the attempts. So a request's digest stands in as its key, for attempts after the first.
"""

import secrets

from fastapi import Request

from ...core.context import Caller
from ...core.errors import ApiError
from ...web.requests import digest
from ...web.server import server_of

REMEMBERED_SESSIONS = 1024


class UnsafeRetryError(ApiError):
    def __init__(self) -> None:
        message = (
            "This is an automatic retry, and the first attempt may have run, so it was refused. "
            "Send the request again if running it twice does no harm."
        )
        super().__init__("unsafe_retry", message, 409)


def is_retry(request: Request) -> bool:
    return request.headers.get("x-stainless-retry-count", "0") != "0"


def new_session(request: Request, caller: Caller, scope: str, asked: str) -> str:
    """The session for a request that has none: for a retry, that of its first attempt."""
    started: dict[tuple[str, str], str] = request.app.state.started_chains
    name = (caller.user, digest(scope + asked))
    if is_retry(request):
        # Where callers are not told apart, the same words may have been someone else's.
        if name not in started or server_of(request).settings.auth == "none":
            raise UnsafeRetryError
        return started[name]
    started.pop(name, None)
    started[name] = secrets.token_hex(12)
    if len(started) > REMEMBERED_SESSIONS:
        del started[next(iter(started))]
    return started[name]
