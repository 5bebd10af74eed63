"""Names what went wrong inside an agent without quoting it: exception text may hold secrets."""

import logging
import re

from app.server.errors import ApiError, causes

logger = logging.getLogger(__name__)

TOO_LONG = re.compile(
    r"context.?(length|window|overflow)|(prompt|input) is too long|maximum number of tokens", re.I
)
# Gemini reports a bad key as HTTP 400, and AWS clients find out before they send anything.
BAD_KEY = re.compile(r"API.key.(not valid|invalid)|(locate|resolve|No) ?credentials", re.I)
REFUSALS = {
    401: "the model provider got no valid API key or credentials. Check the provider's variables",
    403: "the model provider denied access. Check the API key and its permissions",
    404: "the model provider does not know this model or path. Check AGENT_MODEL and the base URL",
    429: "the model provider's rate limit or quota was reached. Wait, then try again",
}


def turn_failure(error: BaseException) -> ApiError:
    """What to tell the client of an exception that came out of the framework."""
    chain = list(causes(error))
    for cause in chain:
        if isinstance(cause, ApiError):
            return cause
    logger.error("the agent failed", exc_info=error)
    return ApiError("turn_failed", f"The turn failed and was not saved: {_reason(chain)}.")


def _reason(chain: list[BaseException]) -> str:
    status = next(filter(None, map(_http_status, chain)), None)
    if status in REFUSALS:
        return REFUSALS[status]
    text = " ".join(f"{type(cause).__name__} {cause}" for cause in chain)
    if BAD_KEY.search(text):
        return REFUSALS[401]
    if TOO_LONG.search(text):
        return (
            "the conversation exceeds the model's context length. Send less, lower "
            "AGENT_HISTORY_TURNS or start a new session"
        )
    if status:
        return f"the model provider answered HTTP {status}"
    if any(re.search("Connect|Timeout", type(cause).__name__) for cause in chain):
        return "the model provider could not be reached. Check its base URL, then try again"
    return f"the agent raised {type(chain[0]).__name__}. The server's log says where"


def _http_status(error: BaseException) -> int | None:
    response = getattr(error, "response", None)
    if isinstance(response, dict):  # botocore
        status = response.get("ResponseMetadata", {}).get("HTTPStatusCode")
    else:
        status = getattr(error, "status_code", None) or getattr(error, "code", None)
    return status if isinstance(status, int) and 400 <= status < 600 else None
