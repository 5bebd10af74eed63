"""What to send next when a provider has refused a model call, and whether to at all."""

import re
from collections.abc import Iterator
from typing import NamedTuple
from weakref import ref

from ..window.cutter import Cutter
from ..window.messages import Json
from ..window.request import ModelRequest
from . import refusals
from .calls import ModelCalls
from .contract import Wire

RETRY_SECONDS = (0.25, 1)
LONGEST_WAIT = 2
DOUBTFUL = ("failed", "bad sample", "quota", "tools", "api", "other")
"""The history is seldom their cause, so less of it is tried only once a turn has failed."""
QUIRKS: dict[str, set[str]] = {}
"""By each address and model that has answered: its wire's dialects, and whether it refuses to be
asked for caching, or two messages of one role in a row."""
FAILED: dict[tuple[str, int, int], ref[ModelCalls]] = {}
"""For histories that clients send: the turn that failed, by its model and the turn before it."""
MOST_FAILED = 1000


class Refusal(NamedTuple):
    kind: refusals.Kind
    text: str
    status: int
    retry_after: int | None
    of_prompt: bool
    """False if a filter may have objected to the reply."""


class Remedies:
    def __init__(
        self,
        calls: ModelCalls,
        wire: Wire,
        url: str,
        body: Json,
        request: ModelRequest,
        retries: bool,
    ) -> None:
        self._calls, self._wire, self._url = calls, wire, url
        self._request, self._cutter = request, Cutter(request)
        self._client_retries = retries
        self._model = f"{url}{body.get('model', '')}"
        self._has_many_tools = refusals.has_many_tools(body)
        self._quirks = set(QUIRKS.get(self._model, ()))
        self._waits = list(RETRY_SECONDS)
        self._was_repeated = self._asks_for_cache = False
        self._probes: Iterator[bool] | None = None
        self.cause: refusals.Kind | None = None
        """Of the refusal that the probes answer. They may draw others."""

    def body(self) -> Json:
        """For the next attempt."""
        body = plain = self.in_dialect(self._request.body(alternate="roles" in self._quirks))
        if self._calls.settings.prompt_cache and "cache" not in self._quirks:
            body = self._wire.cached(body, self._url, self._calls.cache_key)
        self._asks_for_cache = body is not plain
        return body

    def in_dialect(self, body: Json) -> Json:
        for words, translate in self._wire.dialects.items():
            body = translate(body) if words in self._quirks else body
        return body

    def choose(self, refusal: Refusal) -> float | None:
        """The seconds to wait before another attempt, if there is any sense in one."""
        kind, text = refusal.kind, refusal.text
        if named := {each for each in self._wire.dialects if re.search(each, text)} - self._quirks:
            self._quirks |= named
            return 0
        if kind == "busy" and "token" in text.lower() and self._send_fewer_tokens():
            return 0
        in_stream = refusal.status == 200
        may_pass = {"busy": in_stream or not self._client_retries, "failed": in_stream}
        if self._waits and may_pass.get(kind, kind == "bad sample"):
            return min(max(self._waits.pop(0), refusal.retry_after or 0), LONGEST_WAIT)
        if kind == "busy" or refusal.status == 401 or (kind == "tools" and self._has_many_tools):
            return None
        if kind in ("cache", "roles") and kind not in self._quirks:
            self._quirks.add(kind)
            return 0
        window, is_doubtful = self._calls.window, kind in DOUBTFUL
        if is_doubtful and window.is_from_client:
            window.follows_failure |= self._has_failed_before()
        if is_doubtful and not (window.follows_failure or self._request.follows_guess):
            return None
        if self._send_less(refusal):
            return 0
        window.follows_failure &= not is_doubtful  # the client's retries probe no more
        return None

    def after_filtered_text(self) -> bool:
        """Whether to ask again, since the text may be a filter's answer to the history."""
        request = self._request
        return request.is_suspect and (
            request.recall(is_overflow=False) or self._cutter.drop_suspects(of_prompt=False)
        )

    def learn(self) -> None:
        """The provider has taken the last attempt."""
        # Caching is to blame only where it never worked, and nothing else can have been the cause.
        has_other_cause = self._probes or ("cache" in self._quirks and self._request.has_media)
        if self._model in QUIRKS or has_other_cause:
            self._quirks.discard("cache")
        if self._quirks or self._asks_for_cache:
            QUIRKS.setdefault(self._model, set()).update(self._quirks)

    def _has_failed_before(self) -> bool:
        """In another turn. It notes this one, in that one's place."""
        keys = [(self._model, turn.mark, turn.size) for turn in self._calls.window.turns[:-1]]
        found = [FAILED.pop(key, None) for key in keys]
        FAILED.update(dict.fromkeys(keys[-1:], ref(self._calls)))
        for key in list(FAILED)[:-MOST_FAILED]:
            FAILED.pop(key, None)
        return any(turn and turn() is not self._calls for turn in found)

    def _send_fewer_tokens(self) -> bool:
        """Where no wait has cured a limit on tokens, the request alone may pass it."""
        window, request = self._calls.window, self._request
        if request.follows_guess and request.recall(is_overflow=False):
            return True
        if self._probes is None and (window.follows_throttling or request.follows_guess):
            window.follows_throttling, self._probes = False, self._cutter.probe(is_overflow=False)
        return bool(self._probes and next(self._probes, False))

    def _send_less(self, refusal: Refusal) -> bool:
        request, kind = self._request, refusal.kind
        is_overflow = kind in ("overflow", "too large")
        if request.recall(is_overflow) or (kind == "thoughts" and self._cutter.drop_thoughts()):
            return True
        if self._probes is None:
            if self._follow_words(refusal):
                return True
            if kind == "blocked" or (kind == "media" and request.new_files):
                return False  # it ends with this turn, or `drop_suspects` sees to it in the next
            if not (is_overflow or self._was_repeated):  # it may have been chance
                self._was_repeated = True
                return True
            if not is_overflow and self._asks_for_cache:  # a server need not name what it refuses
                self._quirks.add("cache")
                return True
            self._probes, self.cause = self._cutter.probe(is_overflow), kind
        return next(self._probes, False)

    def _follow_words(self, refusal: Refusal) -> bool:
        request, cutter, kind, text = self._request, self._cutter, refusal.kind, refusal.text
        names_limit = re.search(rf"\b{request.output_tokens}\b", text)
        blames_limit = names_limit and (kind != "overflow" or cutter.is_mostly_output())
        if blames_limit and cutter.lower_output():
            return True
        match kind:
            case "overflow":
                return cutter.shrink(refusals.fitting_share(text))
            case "too large":
                return cutter.drop_media() or cutter.shrink(1)
            case "media":
                return cutter.drop_media()
            case "blocked":
                return cutter.drop_suspects(refusal.of_prompt)
        return False
