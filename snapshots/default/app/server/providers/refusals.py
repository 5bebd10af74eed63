"""Tells what kind of refusal a provider gave, from its status and its words.

The words only choose the first remedy and the error's name. No session depends on them.
"""

import re
from collections.abc import Iterator
from typing import Literal

from ..core.errors import ApiError, GuardrailError
from ..window.messages import Json, as_object

Kind = Literal[
    "busy",
    "bad sample",
    "quota",
    "tools",
    "overflow",
    "too large",
    "blocked",
    "media",
    "cache",
    "roles",
    "thoughts",
    "api",
    "invalid",
    "failed",
    "other",
]
QUOTA = re.compile(r"insufficient_quota|credit balance is too low")
TELLING = {"error", "message", "code", "type", "status", "param", "detail", "loc", "msg", "raw"}
BUSY = re.compile(r"overloaded|throttl|rate.?limit|service.?unavailable|resource.exhausted", re.I)
WORDS: dict[Kind, re.Pattern[str]] = {
    "api": re.compile(r"(use|only supported in) /?v1/responses", re.I),
    "bad sample": re.compile(r"(tool_use|json_validate|output_parse)_failed"),
    "tools": re.compile(
        r"tools\W+(array too long|maximum number of items)|too many (tools|function declarations)"
        r"|at most \d+ (tools|function declarations)|maximum tools limit",
        re.I,
    ),
    "invalid": re.compile(r"\btools[\[.]\d"),  # whatever it says is too long, it is no message
    "overflow": re.compile(
        r"context.?(length|window|size|limit|overflow)|(prompt|input) (is )?too long"
        r"|exceed the configured limit|input tokens exceeded|too many total text bytes"
        r"|maximum (prompt|model) length|reduce the length of|max_new_tokens. must be"
        r"|maximum number of tokens|string_above_max_length|too_many_prompt_tokens"
        r"|prompt exceeds max|exceeded model token limit|range of input length"
        r"|token count of \d+ exceeds|maximum allowed input length",
        re.I,
    ),
    "blocked": re.compile(r"content.?(filter|policy|management)|invalid_prompt", re.I),
    "cache": re.compile(r"prompt.cach|cache.?(control|point)", re.I),
    "roles": re.compile(r"roles must alternate", re.I),
    "media": re.compile(r"image|\bmedia\b|mime|\bdocuments?\b|pdf|multimodal|file.data", re.I),
    "thoughts": re.compile(r"thinking|reasoning(?!.effort)|signature|encrypted", re.I),
}
USUAL_TOOLS = 128
FEWER_TOOLS = "Give the agent fewer. In mcp.json, an MCP server's `tools` lists those to keep"
MAYBE_TOOLS = (
    "The turn failed and was not saved: the model provider refused it, and may not take so many "
    f"tools (over {USUAL_TOOLS}). {FEWER_TOOLS}."
)
FAILURES: dict[Kind, str] = {
    "quota": "the model provider's quota or credit is used up. Check the account's plan",
    "bad sample": "the model kept writing a call or JSON that its provider refuses. Try again",
    "tools": f"the model provider does not take so many tools. {FEWER_TOOLS}",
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


class UnexplainedError(ApiError):
    """The provider refused a turn even with no history, in words that name no known cause."""


def classify(status: int | None, text: str) -> Kind:
    """An error inside a stream has no status."""
    text = " ".join(_words(text))
    if status == 402 or QUOTA.search(text):  # also a 429, which no wait cures
        return "quota"
    if status in (None, 429) and "Request too large" in text:  # for a whole minute's allowance
        return "overflow"
    # Before the words, since rate limits speak of tokens too.
    if status in (429, 503, 529) or (status is None and BUSY.search(text)):
        return "busy"
    if status == 413:
        return "too large"
    found = next((kind for kind, words in WORDS.items() if words.search(text)), None)
    if status is None or (400 <= status < 500 and status not in (401, 403, 404, 408, 409)):
        return found or "invalid"
    # Bedrock refuses caching with a 403, and local servers a bad history with a 500.
    odd = (403, "cache"), (404, "api"), (500, "overflow"), (500, "media"), (500, "roles")
    return found if found and (status, found) in odd else "failed" if status >= 500 else "other"


def _words(said: object, name: str = "error") -> Iterator[str]:
    """An error's codes and messages. Its other fields may quote the request or the model."""
    if isinstance(said, str) and name in TELLING:
        inner = as_object(said)  # as a gateway passes on a provider's
        yield from [said] if inner is None else _words(inner)
    elif isinstance(said, list):
        yield from (words for each in said for words in _words(each, name))
    elif isinstance(said, dict) and name in (*TELLING, "metadata"):
        yield from (words for key, each in said.items() for words in _words(each, key.lower()))


def fitting_share(text: str) -> float:
    """The most of an overflowing request that can have fitted."""
    for counts in filter(None, (pattern.search(text) for pattern in COUNTS)):
        return min(1, int(counts["limit"]) / max(1, int(counts["size"])))
    return 1


def has_many_tools(body: Json) -> bool:
    return len(body.get("tools") or ()) > USUAL_TOOLS


def as_error(kind: Kind, retry_after: int | None = None) -> ApiError | None:
    """The kinds that have a code of their own."""
    if kind == "busy":
        message = "The model provider is throttling or overloaded. Wait, then try again."
        return ApiError("provider_busy", message, retry_after=retry_after)
    if kind in FAILURES:
        return ApiError("turn_failed", f"The turn failed and was not saved: {FAILURES[kind]}.")
    if kind in ("overflow", "too large"):
        return ApiError(
            "context_overflow",
            "This turn exceeds the model's context length even with no history, so it was not "
            "saved. Send less.",
        )
    return GuardrailError("The model provider's filter") if kind == "blocked" else None
