"""Google's SDK takes aiohttp in place of httpx whenever some other package has installed it."""

from functools import wraps
from typing import Any

from ...core.patches import Patch
from ..calls import ticket

MODULE = "google.genai._api_client"
USE_AIOHTTP = Patch(f"{MODULE}:BaseApiClient._use_aiohttp", "self")


def keep_to_httpx(sdk: Any) -> None:
    """For model calls only."""
    if not hasattr(sdk.BaseApiClient, "_use_aiohttp") or any(USE_AIOHTTP.problems()):
        return

    @wraps(original := sdk.BaseApiClient._use_aiohttp)
    def use_aiohttp(client: Any) -> bool:
        # A client that is made during a model call must be set up for its other calls too.
        is_made = hasattr(client, "_async_client_session_request_args")
        has_httpx = getattr(client, "_async_httpx_client", None) is not None
        return bool(original(client)) and not (ticket() and is_made and has_httpx)

    sdk.BaseApiClient._use_aiohttp = use_aiohttp
