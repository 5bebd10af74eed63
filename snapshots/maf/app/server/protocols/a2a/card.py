"""The public cards, which tell a client what an agent is and where to post."""

import json
from collections.abc import Sequence
from email.utils import formatdate
from typing import Any

from a2a.server.request_handlers.response_helpers import agent_card_to_dict
from a2a.types import AgentCard, AgentInterface
from fastapi import Request, Response
from fastapi.responses import JSONResponse
from google.protobuf.json_format import Parse, ParseDict, ParseError  # type: ignore[import-untyped, unused-ignore]
from pydantic import HttpUrl, TypeAdapter, field_validator

from ...core.errors import StartupError
from ...core.files import MEDIA, TEXT
from ...core.settings import EnvSettings
from ...sessions.formats import digest
from ...web.requests import agent_in_path
from .replies import JSON

PATH = "/a2a"
BEARER = {
    "securitySchemes": {"bearer": {"httpAuthSecurityScheme": {"scheme": "bearer"}}},
    "securityRequirements": [{"schemes": {"bearer": {}}}],
}


BY_NAME = TypeAdapter(dict[str, dict[str, Any]])


class A2aSettings(EnvSettings):
    a2a_url: HttpUrl | None = None
    a2a_description: str = ""
    a2a_card: str = "{}"
    a2a_cards: str = "{}"

    @field_validator("a2a_card")
    @classmethod
    def _is_a_card(cls, text: str) -> str:
        try:
            Parse(text, AgentCard())
        except ParseError as error:
            raise ValueError(f"give fields of an A2A 1.0 card as JSON. {error}") from None
        return text

    @field_validator("a2a_cards")
    @classmethod
    def _are_cards(cls, text: str) -> str:
        try:
            for fields in BY_NAME.validate_json(text).values():
                ParseDict(fields, AgentCard())
        except (ValueError, ParseError):
            raise ValueError("give fields of an A2A 1.0 card by agent's name, as JSON") from None
        return text


class Cards:
    def __init__(
        self, title: str, agents: Sequence[str], settings: A2aSettings, needs_token: bool
    ) -> None:
        self._url = str(settings.a2a_url or "")
        self._modified = formatdate(usegmt=True)
        own = BY_NAME.validate_json(settings.a2a_cards)
        if unknown := own.keys() - agents:
            raise StartupError(f"AGENT_A2A_CARDS: no agent is named {min(unknown)!r}.")
        fields = {
            "version": "1.0.0",
            "capabilities": {"streaming": True, "pushNotifications": False},
            "defaultInputModes": [TEXT, JSON, *MEDIA],
            "defaultOutputModes": [TEXT, JSON],
            **(BEARER if needs_token else {}),
        }
        self._cards: dict[str | None, AgentCard] = {}
        for name in (None, *agents):
            card = self._cards[name] = AgentCard()
            ParseDict(fields | _about(name or title, settings.a2a_description), card)
            Parse(settings.a2a_card, card)
            if name and name != agents[0]:  # those settings describe the default
                ParseDict(_about(name) | {"supportedInterfaces": []}, card)
            ParseDict(own.get(name or agents[0], {}), card)

    async def read(self, request: Request) -> Response:
        """The agent's A2A card. It needs no credentials."""
        card, url = AgentCard(), self._url or _address_used(request) + PATH
        if agent := agent_in_path(request):
            path, mark, query = url.partition("?")
            url = f"{path.rstrip('/')}/{agent}{mark}{query}"
        card.CopyFrom(self._cards[agent])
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


def _about(name: str, description: str = "") -> dict[str, Any]:
    usual = f"{name} answers messages, and remembers each conversation."
    about = {"name": name, "description": description or usual}
    return {**about, "skills": [{**about, "id": "chat", "tags": ["chat"]}]}


def _address_used(request: Request) -> str:
    """A proxy's headers need no trust here: they only change what their sender is told."""
    scheme, host = (
        request.headers.get(f"x-forwarded-{name}", "").partition(",")[0].strip()
        for name in ("proto", "host")
    )
    base = request.base_url
    scheme = "https" if scheme.lower() == "https" else base.scheme
    return f"{scheme}://{host or base.netloc}{base.path.rstrip('/')}"
