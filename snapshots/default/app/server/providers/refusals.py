"""Tells what kind of refusal a provider gave, from its status and its words."""

import re
from typing import Literal

from ..core.errors import ApiError, GuardrailError

Kind = Literal[
    "busy",
    "overflow",
    "too large",
    "blocked",
    "media",
    "cache",
    "roles",
    "thoughts",
    "api",
    "invalid",
    "other",
]
BUSY = re.compile(r"overloaded|throttl|rate.?limit|service.?unavailable|resource.exhausted", re.I)
WORDS: dict[Kind, re.Pattern[str]] = {
    "api": re.compile(r"(use|only supported in) /?v1/responses", re.I),
    "overflow": re.compile(
        r"context.?(length|window|size|limit|overflow)|(prompt|input) is too long"
        r"|exceed the configured limit|input tokens exceeded|too many total text bytes"
        r"|maximum (prompt|model) length|reduce the length of|max_new_tokens. must be"
        r"|maximum number of tokens|string_above_max_length",
        re.I,
    ),
    "blocked": re.compile(r"content.?(filter|policy|management)|invalid_prompt", re.I),
    "cache": re.compile(r"prompt.cach|cache.?(control|point)", re.I),
    "roles": re.compile(r"roles must alternate", re.I),
    "media": re.compile(r"image|\bmedia\b|mime|\bdocuments?\b|pdf|multimodal|file.data", re.I),
    "thoughts": re.compile(r"thinking|reasoning(?!.effort)|signature|encrypted", re.I),
}
# The request's size, and the limit. vLLM's "at least N" is not the real size, so it is left out.
COUNTS = [
    re.compile(pattern, re.S)
    for pattern in (
        r"(?P<size>\d+) tokens > (?P<limit>\d+) maximum",
        r'"n_prompt_tokens": ?(?P<size>\d+).*"n_ctx": ?(?P<limit>\d+)',
        r"(length is|limit of) (?P<limit>\d+) tokens.*resulted in (?P<size>\d+)",
        r"Limit (?P<limit>\d+), Requested (?P<size>\d+)",
        r"count \((?P<size>\d+)\) exceeds.*allowed \((?P<limit>\d+)\)",
    )
]


def classify(status: int | None, text: str) -> Kind:
    """An error inside a stream has no status."""
    if "insufficient_quota" in text:  # a 429 that no wait cures
        return "other"
    if status == 429 and "Request too large" in text:  # more than a whole minute's allowance
        return "overflow"
    # Before the words, since rate limits speak of tokens too.
    if status in (429, 503, 529) or (status is None and BUSY.search(text)):
        return "busy"
    if status == 413:
        return "too large"
    found = next((kind for kind, words in WORDS.items() if words.search(text)), None)
    if status in (None, 400, 422):
        return found or ("invalid" if status else "other")
    # Bedrock refuses caching with a 403, and local servers a bad history with a 500.
    odd = (403, "cache"), (404, "api"), (500, "overflow"), (500, "media"), (500, "roles")
    return found if found and (status, found) in odd else "other"


def fitting_share(text: str) -> float:
    """The most of an overflowing request that can have fitted."""
    for counts in filter(None, (pattern.search(text) for pattern in COUNTS)):
        return min(1, int(counts["limit"]) / max(1, int(counts["size"])))
    return 1


def as_error(kind: Kind, retry_after: int | None = None) -> ApiError | None:
    """The kinds that have a code of their own."""
    if kind == "busy":
        message = "The model provider is throttling or overloaded. Wait, then try again."
        return ApiError("provider_busy", message, retry_after=retry_after)
    if kind in ("overflow", "too large"):
        return ApiError(
            "context_overflow",
            "This turn exceeds the model's context length even with no history, so it was not "
            "saved. Send less.",
        )
    return GuardrailError("The model provider's filter") if kind == "blocked" else None
