"""The public card, which tells a client what the agent is and where to post."""

import json
from email.utils import formatdate

from a2a.server.request_handlers.response_helpers import agent_card_to_dict
from a2a.types import AgentCard, AgentInterface
from fastapi import Request, Response
from fastapi.responses import JSONResponse
from google.protobuf.json_format import Parse, ParseDict, ParseError
from pydantic import HttpUrl, field_validator

from ...core.files import MEDIA, TEXT
from ...core.settings import EnvSettings
from ...sessions.formats import digest
from .replies import JSON

PATH = "/a2a"
BEARER = {
    "securitySchemes": {"bearer": {"httpAuthSecurityScheme": {"scheme": "bearer"}}},
    "securityRequirements": [{"schemes": {"bearer": {}}}],
}


class A2aSettings(EnvSettings):
    a2a_url: HttpUrl | None = None
    a2a_description: str = ""
    a2a_card: str = "{}"

    @field_validator("a2a_card")
    @classmethod
    def _is_a_card(cls, text: str) -> str:
        try:
            Parse(text, AgentCard())
        except ParseError as error:
            raise ValueError(f"give fields of an A2A 1.0 card as JSON. {error}") from None
        return text


class Card:
    def __init__(self, name: str, settings: A2aSettings, needs_token: bool) -> None:
        self._url = str(settings.a2a_url or "")
        self._modified = formatdate(usegmt=True)
        usual = f"{name} answers messages, and remembers each conversation."
        about = {"name": name, "description": settings.a2a_description or usual}
        fields = about | {
            "version": "1.0.0",
            "capabilities": {"streaming": True, "pushNotifications": False},
            "defaultInputModes": [TEXT, JSON, *MEDIA],
            "defaultOutputModes": [TEXT, JSON],
            "skills": [about | {"id": "chat", "tags": ["chat"]}],
        }
        self._card = AgentCard()
        ParseDict(fields | (BEARER if needs_token else {}), self._card)
        Parse(settings.a2a_card, self._card)

    async def read(self, request: Request) -> Response:
        """The agent's A2A card. It needs no credentials."""
        card, url = AgentCard(), self._url or _address_used(request) + PATH
        card.CopyFrom(self._card)
        card.supported_interfaces.extend(
            AgentInterface(url=url, protocol_binding="JSONRPC", protocol_version=version)
            for version in ("1.0", "0.3")
        )
        body = agent_card_to_dict(card)
        tag = f'"{digest(json.dumps(body, sort_keys=True))}"'
        # Private, since its address can come from the request's own headers.
        headers = {"Cache-Control": "private, max-age=300", "Last-Modified": self._modified}
        if tag in request.headers.get("if-none-match", ""):
            return Response(status_code=304, headers=headers | {"ETag": tag})
        return JSONResponse(body, headers=headers | {"ETag": tag})


def _address_used(request: Request) -> str:
    """A proxy's headers need no trust here: they only change what their sender is told."""
    scheme, host = (
        request.headers.get(f"x-forwarded-{name}", "").partition(",")[0].strip()
        for name in ("proto", "host")
    )
    base = request.base_url
    scheme = "https" if scheme.lower() == "https" else base.scheme
    return f"{scheme}://{host or base.netloc}{base.path.rstrip('/')}"
