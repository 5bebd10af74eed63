"""Reads what a client sent, refusing it early and clearly if it is not usable."""

import codecs
import re
from typing import Any, TypeVar

from fastapi import Depends, Request
from pydantic import BaseModel, ValidationError
from pydantic_core import from_json
from starlette.requests import ClientDisconnect

from ..core.errors import ApiError
from ..core.settings import Settings
from ..stores.contract import is_valid_id
from . import elements
from .auth import header_text

M = TypeVar("M", bound=BaseModel)
SESSION_HEADERS = ("X-Session-Id", "X-Amzn-Bedrock-AgentCore-Runtime-Session-Id")
MAX_PROBLEMS = 5000
MEDIA_RANGE = re.compile(r"([^,;]+)(?:[^,]*?;q=([01](?:\.\d*)?|\.\d+))?[^,]*", re.ASCII)


async def read_json(request: Request, optional: bool = False) -> dict[str, Any]:
    settings: Settings = request.app.state.server.settings
    data = await _read_body(request, settings.max_body_bytes)
    if optional and not data.strip():
        return {}
    # boto3 sends no type. The check of `Origin` is what keeps other sites' pages out.
    media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if media_type not in ("", "application/json") and not media_type.endswith("+json"):
        raise ApiError("unsupported_media_type", "Send JSON, as 'Content-Type: application/json'.")
    if request.headers.get("content-encoding", "identity").lower() != "identity":
        raise ApiError("unsupported_media_type", "Send the body without a Content-Encoding.")
    elements.check_body(data, settings.max_body_elements)
    try:
        # Unlike `json`, this parser bounds nesting and refuses lone surrogates.
        body = from_json(data.removeprefix(codecs.BOM_UTF8), allow_inf_nan=False)
    except ValueError as error:
        raise ApiError("invalid_request", f"The body is not valid UTF-8 JSON: {error}.") from None
    if not isinstance(body, dict):
        raise ApiError("invalid_request", "The body must be a JSON object.")
    elements.check_fields(body, settings.max_body_elements)
    return body


async def _read_body(request: Request, limit: int) -> bytes:
    too_large = ApiError("too_large", f"The body is over {limit} bytes (AGENT_MAX_BODY_BYTES).")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    data = bytearray()
    try:
        async for chunk in request.stream():
            data += chunk
            if len(data) > limit:
                raise too_large
    except ClientDisconnect:
        raise ApiError("invalid_request", "The body was cut short.") from None
    return bytes(data)


def validate(kind: type[M], body: dict[str, Any]) -> M:
    try:
        return kind.model_validate(body)
    except ValidationError as error:
        if (count := error.error_count()) > MAX_PROBLEMS:  # pydantic describes all or none
            message = f"{count} values of the body are missing or wrong. Send fewer to learn why."
            raise ApiError("invalid_request", message) from None
        raise invalid(error.errors(include_url=False)[0]) from None


def invalid(problem: Any) -> ApiError:
    """Describe one of pydantic's errors, without the input that it quotes."""
    field = ".".join(map(str, problem["loc"])) or "body"
    return ApiError("invalid_request", f"{field}: {problem['msg'].removeprefix('Value error, ')}.")


def checked_session_id(session_id: str) -> str:
    if not is_valid_id(session_id):
        raise ApiError("invalid_request", "A session id is 1 to 256 printable characters.")
    return session_id


def named_session(request: Request, in_body: str | None) -> str | None:
    named = {value for name in SESSION_HEADERS for value in header_text(request, name)}
    if in_body is not None:
        named.add(in_body)
    if len(named) > 1:
        raise ApiError("invalid_request", "The body and the headers name different sessions.")
    return checked_session_id(named.pop()) if named else None


async def _note_agent(request: Request, name: str) -> None:
    request.state.agent_in_path = name


NAMED = [Depends(_note_agent)]
"""The dependencies of a route with an agent's `{name}` in its path."""


def agent_in_path(request: Request) -> str | None:
    name: str | None = getattr(request.state, "agent_in_path", None)
    request.app.state.server.turns.roster.check(name, "path", "not_found")
    return name


def prefers_stream(request: Request) -> bool:
    """Whether `Accept` ranks an event stream no lower than JSON. The AgentCore CLI lists both."""
    ranges = MEDIA_RANGE.findall(request.headers.get("accept", "").lower().replace(" ", ""))
    quality = {media_type: float(weight or 1) for media_type, weight in ranges}
    stream = quality.get("text/event-stream", 0)
    return stream > 0 and stream >= quality.get("application/json", quality.get("*/*", 0))
