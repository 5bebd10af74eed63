"""Tells the requests that are meant for a model's provider from the owner's others."""

import logging
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from ..server.core.errors import ApiError
from ..server.providers.calls import ticket
from ..server.providers.wires import WIRES
from ..server.window.messages import Json, as_object

logger = logging.getLogger(__name__)
KEY = "scripted"
HOSTS = re.compile(
    r"(.+\.)?(api\.(openai|anthropic)\.com|(openai|(services|inference|models)\.ai)\.azure\.com"
    r"|bedrock(-runtime|-agent-runtime|-mantle)?(-fips)?\.[\w-]+-\d\.(vpce\.)?(amazonaws\.com|api\.aws)"
    r"|(generativelanguage|([\w-]+-)?aiplatform)(\..+)?\.googleapis\.com)"
)
SDKS = re.compile(r"(OpenAI|Anthropic\w*|Agents|Groq)/Python|google-genai-sdk|ollama-python")
KEY_HEADERS = ("authorization", "api-key", "x-api-key", "x-goog-api-key")
PROMPTS = {"messages", "prompt", "input", "inputs", "contents", "texts", "documents"}
TRACES = "/traces/ingest"
UNSCRIPTED = "/unscripted"


def scripted_path(method: str, url: str, headers: Mapping[Any, Any], body: object) -> str | None:
    """Where on the scripted model a request belongs. None if it is to go its own way."""
    path = urlsplit(url).path
    fields = as_object(body) if method.upper() == "POST" and isinstance(body, bytes | str) else None
    is_known = fields and any(wire.path.search(path) and wire.takes(fields) for wire in WIRES)
    # Forms and help desks have /responses too. No other format's path is in doubt.
    is_plain = is_known and not path.endswith("/responses")
    if not (is_plain or is_for_provider(url, headers) or _asks_a_model(fields)):
        return None
    if is_known or path.endswith(TRACES):
        return path
    refusal(url)
    return UNSCRIPTED


def is_for_provider(url: str, headers: Mapping[Any, Any]) -> bool:
    given = {_text(name).lower(): _text(value) for name, value in headers.items()}
    return bool(
        HOSTS.fullmatch(urlsplit(url).hostname or "")
        or SDKS.search(given.get("user-agent", ""))
        or any(given.get(name, "").removeprefix("Bearer ") == KEY for name in KEY_HEADERS)
    )


def refusal(url: str) -> ConnectionError:
    """Says why in the log and in the turn's error, since clients reword or swallow their own."""
    parts = urlsplit(url)
    message = (
        f"The scripted model cannot answer the request to {parts.hostname}{parts.path}, so it was "
        "not sent. It plays only the chat APIs of OpenAI, Azure, Anthropic, Bedrock and Gemini. "
        "Serve this agent without --demo, and replace that client in your tests."
    )
    logger.warning("%s", message)
    if call := ticket():
        call.calls.failure = ApiError("turn_failed", message)
    return ConnectionError(message)


def _asks_a_model(fields: Json | None) -> bool:
    """Whatever JSON a model's client posts is taken for its call. A sign-in posts a form."""
    return bool(fields and (ticket() or ("model" in fields and PROMPTS & fields.keys())))


def _text(value: object) -> str:
    return value.decode("latin-1") if isinstance(value, bytes) else str(value)
