"""Names what went wrong inside an agent without quoting it: exception text may hold secrets."""

import logging
import re
from typing import Any

from ..core.errors import ApiError, causes
from ..providers.exchange import BROKEN_OFF
from ..providers.refusals import UnexplainedError, as_error, classify

logger = logging.getLogger(__name__)

# Gemini reports a bad key as HTTP 400, and AWS clients find out before they send anything.
BAD_KEY = re.compile(r"API.key.(not valid|invalid)|(locate|resolve|No) ?credentials", re.I)
UNREACHABLE = re.compile("Connect|Timeout|RemoteProtocol|^ReadError")
REFUSALS = {
    401: "the model provider got no valid API key or credentials. Check the provider's variables",
    403: "the model provider denied access. Check the API key and its permissions",
    404: "the model provider does not know this model or path. Check AGENT_MODEL and the base URL",
    429: "the model provider's quota is used up. Check the account's plan",
}
WRONG_API = (
    "this model needs OpenAI's Responses API, and refused the request on Chat Completions. Use "
    "the Responses client for it: where your model.py calls use_responses_api(), set "
    "AGENT_OPENAI_API=responses. Some models also work with reasoning_effort set to none"
)
# An error's code and param are names. Anything else there might quote the request.
NAME = re.compile(r"[A-Za-z_][\w.\[\]]{0,63}", re.ASCII)


class ProviderDownError(ApiError):
    """The provider failed or could not be reached, so the same request may work later."""


def is_outage(error: ApiError) -> bool:
    if isinstance(error, UnexplainedError):
        return False
    is_down = isinstance(error, ProviderDownError) or error.message == BROKEN_OFF
    return is_down or error.code == "provider_busy"


def turn_failure(error: BaseException, of_model_call: ApiError | None) -> ApiError:
    """What to tell the client of an exception that came out of the framework."""
    chain = list(causes(error))
    for cause in chain:
        if isinstance(cause, ApiError):
            return cause
    status = next(filter(None, map(_http_status, chain)), None)
    text = " ".join(f"{type(cause).__name__} {cause}" for cause in chain)
    # A provider whose format the server does not read is known only by its client's error.
    if known := of_model_call or (status and as_error(classify(status, text))):
        logger.warning("a model call failed: %s", known.code, exc_info=error)
        return known
    reason = _reason(chain, status, text) + next(filter(None, map(_labels, chain)), "")
    logger.error("the agent failed: %s", reason, exc_info=error)
    kind = UnexplainedError if status and classify(status, text) == "invalid" else ApiError
    if (status == 408 or status >= 500) if status else _is_unreachable(chain):
        kind = ProviderDownError
    return kind("turn_failed", f"The turn failed and was not saved: {reason}.")


def _reason(chain: list[BaseException], status: int | None, text: str) -> str:
    if status and classify(status, text) == "api":
        return WRONG_API
    if status in REFUSALS:
        return REFUSALS[status]
    if BAD_KEY.search(text):
        return REFUSALS[401]
    if status:
        return f"the model provider answered HTTP {status}"
    if _is_unreachable(chain):
        return "the model provider could not be reached. Check its base URL, then try again"
    return f"the agent raised {type(chain[0]).__name__}. The server's log says where"


def _is_unreachable(chain: list[BaseException]) -> bool:
    return any(UNREACHABLE.search(type(cause).__name__) for cause in chain)


def _labels(error: BaseException) -> str:
    """How the provider itself named its refusal."""
    if not _http_status(error):
        return ""
    # Where the SDKs keep the error's JSON: OpenAI's and Anthropic's, Google's, and botocore.
    bodies = (getattr(error, name, None) for name in ("body", "details", "response"))
    body: Any = next((each for each in bodies if isinstance(each, dict)), {})
    said = body.get("error") or body.get("Error") or body
    if not isinstance(said, dict):
        return ""
    labels = [
        f"{field.lower()} {said[field]}"
        for field in ("type", "status", "code", "Code", "param")
        if isinstance(said.get(field), str) and NAME.fullmatch(said[field])
    ]
    return f" ({', '.join(labels)})" if labels else ""


def _http_status(error: BaseException) -> int | None:
    response = getattr(error, "response", None)
    if isinstance(response, dict):  # botocore
        status = response.get("ResponseMetadata", {}).get("HTTPStatusCode")
    else:
        status = getattr(error, "status_code", None) or getattr(error, "code", None)
    return status if isinstance(status, int) and 400 <= status < 600 else None
