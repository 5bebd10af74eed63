"""Whether a request has run before, by its Idempotency-Key or as an automatic retry."""

import json

from fastapi import Request

from ...core.errors import ApiError
from ...sessions.formats import Head
from ...web.requests import digest
from ..openai.retries import UnsafeRetryError, is_retry
from .inputs import stem_of
from .schemas import ApprovalResponse, CreateResponse


class Attempt:
    def __init__(self, request: Request, body: CreateResponse) -> None:
        self._body = body
        self._given_key = request.headers.get("idempotency-key")
        self._is_retry = is_retry(request)
        asked = _digest(body)
        self.idempotency = (asked if self._given_key is None else digest(self._given_key), asked)
        if self._is_retry and not body.store:
            raise UnsafeRetryError

    def check_key(self, continues: bool) -> None:
        """A key is kept in a session, so the request must say which."""
        if self._given_key is not None and not (continues and self._body.store):
            raise ApiError(
                "invalid_request",
                "An Idempotency-Key needs a stored response with a conversation, a "
                "previous_response_id or the items of the response before it.",
            )

    @property
    def may_repeat(self) -> bool:
        """False for a request that must run even if the same words were sent before."""
        return self._is_retry or self._given_key is not None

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
    """Stored digests cover `arguments` and `answer` only when they are set, and no `reason`.

    Of the items' ids they cover those that lead to a response.
    """
    said = [
        json.dumps([item.approval_request_id, item.arguments, item.answer], sort_keys=True)
        for item in body.items
        if isinstance(item, ApprovalResponse) and (item.arguments, item.answer) != (None, None)
    ]
    said += (stem_of(item) or "" for item in body.items)
    return digest(body.model_dump_json(exclude={"stream", "background"}) + "".join(said))
