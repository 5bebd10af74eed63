"""The one place that sees each model call before it is sent, and after it ends."""

import hashlib
import json
import logging
from collections.abc import Callable
from contextvars import ContextVar
from functools import cache
from typing import Any

from app.server.errors import ApiError
from app.server.events import Finish, Usage
from app.server.files import unsupported
from app.server.providers.contract import Answer, Media
from app.server.providers.window import Window
from app.server.settings import Settings, model_name

logger = logging.getLogger(__name__)


class ModelCalls:
    """One turn's. Any thread may use it. `stop` fails the turn, which an exception might not:
    frameworks swallow them."""

    def __init__(
        self,
        limits: Settings,
        session: tuple[str, ...],
        stop: Callable[[ApiError], None],
        think: Callable[[str], None],
        background: bool = False,
    ) -> None:
        self.limits = limits
        self.limit, self._limit_name = limits.model_call_limit(background)
        """A framework's own default limit must not come before it."""
        self.on_call: Callable[[], None] = lambda: None
        self.window = Window()
        self.media: dict[str, Media] = {}
        self.think = think
        self.exchange: Callable[..., Any] | None = None
        """Makes each call's Exchange, for an extra that has a kind of its own."""
        self.usage = Usage()
        self.finish: Finish = "stop"
        self.filtered = self.follows_block = False
        self.warnings: set[str] = set()
        self.refusal: ApiError | None = None
        """Once set, no call is let through."""
        self.failure: ApiError | None = None
        """Why the latest call failed, which the framework's exception may not say."""
        self.cut_calls = 0
        self.consents: set[str] = set()
        """Approvals of the provider's own tools that it may have acted on."""
        self.signers: dict[str, object] = {}
        """By the signature that each made, for providers that sign a request's body."""
        self.expected = 0
        """Calls that have begun. With none, a request to a provider is some tool's own."""
        self._session = session
        self._stop = stop
        self._count = self._metered = 0

    @property
    def cache_key(self) -> str:
        return hashlib.sha256(json.dumps(self._session).encode()).hexdigest()[:32]

    def before(self) -> None:
        """The framework is about to call a model. Raises if it must not."""
        self._count += 1
        self.on_call()
        if not self.refusal and (refusal := self._over_limit()):
            self.refusal = refusal
            self._stop(refusal)
        if self.refusal:
            raise ApiError(self.refusal.code, self.refusal.message)
        self.expected, self.failure = self.expected + 1, None

    def answered(self, answer: Answer, room: int | None, warnings: set[str]) -> None:
        """The provider's reply has ended, and the framework is about to get the last of it."""
        self.expected, self._metered, self.failure = self.expected - 1, self._metered + 1, None
        self.usage.add(answer.usage)
        self.finish = "stop" if answer.has_calls else answer.finish or "stop"
        self.finish = "refusal" if answer.refused else self.finish
        self.filtered = answer.filtered
        self.warnings |= warnings
        self.window.vetted |= not answer.filtered
        if room is not None:
            self.window.room = {model_name(): room}
        if answer.reasoning and answer.has_calls:
            self.window.turns[-1].reasoning[next(iter(answer.calls.values())).id] = answer.reasoning

    def after(self, input_tokens: int, output_tokens: int) -> None:
        """The framework's own count, for a call that went by in a format that we do not read."""
        if self._metered:
            self._metered -= 1
            return
        self.expected = max(0, self.expected - 1)
        self.usage.add(Usage(input_tokens, output_tokens))
        if self.failure:
            return
        _warn_once()
        for name in self.window.turns[-1].media if self.window.turns else ():
            self._stop(unsupported(self.media[name].name, "its client uses an unknown API"))

    def _over_limit(self) -> ApiError | None:
        calls, tokens = self.limit, self.limits.max_turn_tokens
        if self._count > calls:
            message = f"The turn needed more than {calls} model calls ({self._limit_name})."
            return ApiError("model_call_limit", message)
        if tokens and self.usage.input_tokens + self.usage.output_tokens > tokens:
            message = f"The turn needed more than {tokens} tokens (AGENT_MAX_TURN_TOKENS)."
            return ApiError("token_limit", message)
        return None


CALLS: ContextVar[ModelCalls | None] = ContextVar("model_calls", default=None)


@cache
def _warn_once() -> None:
    logger.warning(
        "a model call did not use the HTTP API of this project's provider, so the server cannot "
        "repair its history, recover from an overflow or tell why its reply ended"
    )
