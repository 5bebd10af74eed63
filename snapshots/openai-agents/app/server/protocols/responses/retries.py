"""Keeps the OpenAI SDKs' automatic retries from running a turn twice.

They resend a request after a timeout or a broken connection, with no idempotency key but with a
count of the attempts. So a request's digest stands in as its key, for attempts after the first.
"""

import json
import secrets

from fastapi import Request

from app.server.context import Caller
from app.server.errors import ApiError
from app.server.protocols.responses.schemas import ApprovalResponse, CreateResponse
from app.server.sessions.formats import Head
from app.server.web.requests import digest
from app.server.web.server import server_of

REMEMBERED_CHAINS = 1024


class UnsafeRetryError(ApiError):
    def __init__(self) -> None:
        message = (
            "This is an automatic retry, and the first attempt may have run, so it was refused. "
            "Send the request again if running it twice does no harm."
        )
        super().__init__("unsafe_retry", message, 409)


class Attempt:
    def __init__(self, request: Request, body: CreateResponse) -> None:
        self._request = request
        self._body = body
        self._given_key = request.headers.get("idempotency-key")
        self._is_retry = request.headers.get("x-stainless-retry-count", "0") != "0"
        asked = _digest(body)
        self.idempotency = (asked if self._given_key is None else digest(self._given_key), asked)
        if self._is_retry and not body.store:
            raise UnsafeRetryError
        continues = body.previous_response_id is not None or body.conversation is not None
        if self._given_key is not None and not (continues and body.store):
            raise ApiError(
                "invalid_request",
                "An Idempotency-Key needs a stored response with a conversation or a "
                "previous_response_id.",
            )

    @property
    def may_repeat(self) -> bool:
        """False for a request that must run even if the same words were sent before."""
        return self._is_retry or self._given_key is not None

    def new_session(self, caller: Caller) -> str:
        """The session for a chain's first response: for a retry, that of its first attempt."""
        started: dict[tuple[str, str], str] = self._request.app.state.started_chains
        name = (caller.user, self.idempotency[1])
        if self._is_retry:
            # Where callers are not told apart, the same words may have been someone else's.
            if name not in started or server_of(self._request).settings.auth == "none":
                raise UnsafeRetryError
            return started[name]
        started.pop(name, None)
        started[name] = secrets.token_hex(12)
        if len(started) > REMEMBERED_CHAINS:
            del started[next(iter(started))]
        return started[name]

    def was_answered(self, head: Head) -> bool:
        key = self.idempotency[0]
        for unsaved in (head.running, head.last_error and head.last_error.attempt):
            if unsaved and not self.may_repeat:
                unsaved.key = None  # or a background turn would get that one's error
        if self._given_key is not None or key not in head.idempotency:
            return key in head.idempotency
        if not self._is_retry:
            del head.idempotency[key]  # the same words, sent again on purpose
        elif self._body.conversation is not None and head.idempotency[key][1] != head.tip:
            raise UnsafeRetryError  # that may have been this request, or an earlier one like it
        return self._is_retry


def _digest(body: CreateResponse) -> str:
    """Stored digests cover `arguments` and `answer` only when they are set, and no `reason`."""
    said = (
        json.dumps([item.approval_request_id, item.arguments, item.answer], sort_keys=True)
        for item in ([] if isinstance(body.input, str) else body.input)
        if isinstance(item, ApprovalResponse) and (item.arguments, item.answer) != (None, None)
    )
    return digest(body.model_dump_json(exclude={"stream", "background"}) + "".join(said))
