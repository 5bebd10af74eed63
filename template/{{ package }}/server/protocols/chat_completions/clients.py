"""What a request's headers say of its chat and its user."""

import json
from dataclasses import dataclass
from typing import Self

from fastapi import Request

from ...core.context import Caller
from ...web import auth
from ...web.requests import checked_session_id, named_session
from .schemas import CreateCompletion

TASKS = "agent-tasks"
"""The name of the bare model."""


@dataclass(frozen=True)
class Client:
    caller: Caller
    scope: str
    """The user and the context that it claims. That proves nothing, but keeps honest ones apart."""
    session_id: str | None
    is_application: bool
    """Known to replay its whole chat, and to send other requests under the chat's id."""
    is_task: bool

    @classmethod
    def of(cls, request: Request, caller: Caller, body: CreateCompletion) -> Self:
        is_task = body.model == TASKS or bool(_header(request, "X-Task"))
        caller = caller if is_task else auth.person(request, caller, body.user)
        chat = _header(request, "X-OpenWebUI-Chat-Id") or _header(request, "X-Chat-Id")
        session_id = named_session(request, None) or (chat and checked_session_id(chat)) or None
        claimed = (_header(request, name) for name in auth.USER_HEADERS)
        user = next(filter(None, claimed), body.user)
        scope = "" if session_id else json.dumps([user, body.context or {}], sort_keys=True)
        return cls(caller, scope, session_id, bool(chat), is_task)


def _header(request: Request, name: str) -> str:
    """A placeholder that an application did not fill in names nothing."""
    value = next(iter(auth.header_text(request, name)), "").strip()
    return "" if "{{" in value else value
