"""AutoGen's OpenAI client picks a vendor's address and key by the model's name. This undoes that."""

import os
from collections.abc import Mapping
from typing import Any

from ...core.context import CURRENT
from ...core.errors import StartupError
from ...core.owner import SERVER
from ...core.settings import require_env

VENDORS = {
    "claude-": ("ANTHROPIC_API_KEY", "api.anthropic.com"),
    "gemini-": ("GEMINI_API_KEY", "generativelanguage.googleapis.com"),
    "Llama-": ("LLAMA_API_KEY", "api.llama.com"),
}
HAS_MODEL_FILE = SERVER.with_name("model.py").exists()
"""A server that was added to a repository has none. Outside a turn, the clients there are theirs."""


def guard_address(kind: Any) -> None:
    """At the first use of each SDK client, so that those made earlier are covered too."""

    def get(client: Any) -> Any:
        in_turn = CURRENT.get(None) is not None
        return safe_client(client) if in_turn or HAS_MODEL_FILE else vars(client)["_client"]

    kind._client = property(get, lambda client, sdk: vars(client).update(_client=sdk))


def safe_client(client: Any) -> Any:
    """The SDK client that a turn would use, or None if it is not of AutoGen's OpenAI client."""
    own = vars(client)
    if not isinstance(getattr(type(client), "_client", None), property) or "_client" not in own:
        return None
    if own.get("checked_client", [None])[0] is not own["_client"]:
        own["checked_client"] = own["_client"], _checked(own["_client"], client._raw_config)
    return own["checked_client"][1]


def _checked(sdk: Any, given: Mapping[str, Any]) -> Any:
    prefix = next(filter(given["model"].startswith, VENDORS), None)
    if not prefix or (given.get("base_url") and given.get("api_key")):
        return sdk
    variable, host = VENDORS[prefix]
    has_vendors_key = sdk.api_key.strip() == (os.environ.get(variable, "").strip() or None)
    if sdk.base_url.host == host and not given.get("base_url"):
        if address := os.environ.get("OPENAI_BASE_URL", "").strip():
            sdk = sdk.with_options(base_url=address)
        elif not has_vendors_key:
            raise StartupError(
                f"For a model whose name begins {prefix}, AutoGen would send your prompts and key "
                f"to {host}. Say where they should go: set OPENAI_BASE_URL, or give the client a "
                "base_url."
            )
    if has_vendors_key and sdk.base_url.host != host:
        sdk = sdk.with_options(api_key=require_env("OPENAI_API_KEY"))
    return sdk
