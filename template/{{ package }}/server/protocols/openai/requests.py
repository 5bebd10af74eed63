"""What the headers say of a request that may have been sent before."""

from fastapi import Request

from ...conversations.retries import Sent
from ...sessions.formats import digest


def as_sent(request: Request, meaning: str) -> Sent:
    key = request.headers.get("idempotency-key")
    is_retry = request.headers.get("x-stainless-retry-count", "0") != "0"
    return Sent(digest(meaning), None if key is None else digest(key), is_retry)
