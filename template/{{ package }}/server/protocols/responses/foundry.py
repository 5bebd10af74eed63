"""The headers of Azure Foundry's hosted-agent contract. Other callers send none of them."""

import os
from urllib.parse import quote

from fastapi import Request

from ...conversations.responses import OWN_ID, PLATFORM_ID
from ...core.errors import ApiError


def response_id(request: Request) -> str | None:
    given = request.headers.get("x-agent-response-id")
    if given is not None and (not PLATFORM_ID.fullmatch(given) or OWN_ID.fullmatch(given)):
        message = "x-agent-response-id must be a new id of up to 128 letters, digits, _ or -."
        raise ApiError("invalid_request", message)
    return given


def context(request: Request) -> dict[str, dict[str, str]]:
    """Headers meant for the agent, such as the call id that Foundry's services want back."""
    passed = {
        name: value
        for name, value in request.headers.items()
        if name == "x-agent-foundry-call-id" or name.startswith("x-client-")
    }
    return {"headers": passed} if passed else {}


def reply_headers(session_id: str) -> dict[str, str]:
    sandbox = os.environ.get("FOUNDRY_AGENT_SESSION_ID") or session_id
    return {"x-agent-session-id": quote(sandbox), "x-platform-server": "agent-server"}
