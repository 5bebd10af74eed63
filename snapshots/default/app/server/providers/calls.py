"""A ticket for each model call. Only a request that is made under one is read or changed."""

import asyncio
import hashlib
import json
import logging
from collections.abc import AsyncGenerator, AsyncIterable, Callable, Collection, Sequence
from contextvars import ContextVar
from functools import cache
from typing import Any, Protocol, Self, TypeVar

from ..core.errors import ApiError
from ..core.events import Finish, Usage
from ..core.files import unsupported
from ..core.settings import Settings
from ..core.steps import Step, Steps
from ..window.messages import Media
from ..window.window import Window, mark
from .contract import Answer

logger = logging.getLogger(__name__)
T = TypeVar("T")


class Tape(Protocol):
    """The exchange of a recorded turn, which holds a reply until it is saved, or is due."""

    async def wait(self) -> None: ...

    def block(self) -> None: ...


class ModelCalls:
    """One turn's. Any thread may use it. `stop` fails the turn, which an exception might not:
    frameworks swallow them."""

    def __init__(
        self,
        settings: Settings,
        session: Sequence[str],
        window: Window,
        *,
        steps: Steps,
        usage: Usage,
        media: dict[str, Media],
        stop: Callable[[ApiError], None],
        think: Callable[[str], None],
        exchange: Callable[..., Any] | None = None,
        record: Callable[..., Any] | None = None,
        background: bool = False,
    ) -> None:
        self.settings, self.window, self.media = settings, window, media
        self.steps, self.usage = steps, usage
        self.stop, self.think, self.exchange = stop, think, exchange
        self.record = record
        """In a recorded turn: puts a `Tape` in an exchange's place."""
        self.limit, self._limit_name = settings.model_call_limit(background)
        """A framework's own default limit must not come before it."""
        self.loop = asyncio.get_running_loop()
        self.finish: Finish = "stop"
        self.filtered = False
        self.warnings: set[str] = set()
        self.refusal: ApiError | None = None
        """Once set, no call is let through."""
        self.failure: ApiError | None = None
        """Why the latest call failed, which the framework's exception may not say."""
        self.cut_calls = 0
        self.consents: set[str] = set()
        """Approvals of the provider's own tools that it may have acted on."""
        self.made = 0
        self._session = session

    @property
    def cache_key(self) -> str:
        return hashlib.sha256(json.dumps(self._session).encode()).hexdigest()[:32]

    def begin(self, agent: str, is_helper: bool, parent: Step | None = None) -> "ModelCall":
        """Raises if the turn may make no more."""
        self.made += 1
        if not self.refusal and (refusal := self._over_limit()):
            self.refusal = refusal
            self.stop(refusal)
        if self.refusal:
            raise ApiError(self.refusal.code, self.refusal.message)
        self.failure = None
        place = parent.call_id if parent else ""
        return ModelCall(self, self.steps.begin("model", agent, place, is_helper, parent))

    def _over_limit(self) -> ApiError | None:
        tokens = self.settings.max_turn_tokens
        if self.made > self.limit:
            message = f"The turn needed more than {self.limit} model calls ({self._limit_name})."
            return ApiError("model_call_limit", message)
        if tokens and self.usage.input_tokens + self.usage.output_tokens > tokens:
            message = f"The turn needed more than {tokens} tokens (AGENT_MAX_TURN_TOKENS)."
            return ApiError("token_limit", message)
        return None


class ModelCall:
    """The ticket. Use it in a `with` around the call, or pass the call's stream through it.

    Where a framework has only callbacks, `open` it in the call's context and `close` it from any.
    """

    def __init__(self, calls: ModelCalls, step: Step) -> None:
        self.calls, self.step = calls, step
        self.signers: dict[str, object] = {}
        """By the signature that each made, for providers that sign a request's body."""
        self.answer: Answer | None = None
        """The latest that the provider has given in full."""
        self.known_ids: Sequence[str] = ()
        """For a replayed answer: those that its calls were given the first time."""
        self.tape: Tape | None = None
        self._is_over = False

    def __enter__(self) -> Self:
        self._token = _TICKET.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        _TICKET.reset(self._token)
        self.close()

    def open(self) -> None:
        _TICKET.set(self)

    def close(self) -> None:
        self._is_over = True
        self.calls.steps.end(self.step)

    async def stream(self, pieces: AsyncIterable[T]) -> AsyncGenerator[T, None]:
        """Whoever takes the pieces may make requests of its own, so it never has the ticket."""
        iterator = aiter(pieces)
        try:
            while True:
                token = _TICKET.set(self)
                try:
                    piece = await anext(iterator)
                except StopAsyncIteration:
                    return
                finally:
                    _TICKET.reset(token)
                yield piece
        finally:
            self.close()
            if isinstance(iterator, AsyncGenerator):
                await iterator.aclose()

    async def wait(self) -> None:
        """Before each attempt, and before the framework gets the end of a reply."""
        if self.tape:
            await self.tape.wait()

    def block(self) -> None:
        if self.tape:
            self.tape.block()

    def check_files(self, media_types: Collection[str]) -> None:
        """Raises if the call's format cannot carry a file of the prompt's. Others are left out."""
        calls, turn = self.calls, self.calls.window.turns[-1]
        for name in () if self.step.is_helper else turn.media:
            if (file := calls.media.get(name)) and file.media_type not in media_types:
                error = unsupported(file.name, f"its provider takes no {file.media_type}")
                if name in turn.files:
                    calls.refusal = error
                    calls.stop(error)
                    raise error
                calls.warnings.add(f"The agent does not see a file. {error.message}")

    def count(self, input_tokens: int, output_tokens: int) -> None:
        """The framework's own figures, for a call that went by in a format that is not read."""
        if self.answer:
            return
        self._add(Usage(input_tokens, output_tokens))
        if self.step.is_helper or self.calls.failure:
            return
        _warn_once()
        for name in self.calls.window.turns[-1].media:
            name = self.calls.media[name].name
            self.calls.stop(unsupported(name, "its client uses an unknown API"))

    def answered(self, answer: Answer, warnings: set[str]) -> None:
        """The provider's reply has ended, and the framework is about to get the last of it."""
        calls = self.calls
        self.answer, self._is_over = answer, not answer.paused
        self._add(answer.usage)
        calls.failure = None
        if answer.reasoning and (answer.has_calls or not self.step.is_helper):
            ids = (call.id for call in answer.calls.values() if not call.dropped)
            key = next(ids, str(mark("".join(answer.said))))
            calls.window.turns[-1].reasoning[key] = json.dumps(answer.reasoning)
        if not self.step.is_helper:
            finish = "stop" if answer.has_calls else answer.finish or "stop"
            calls.finish, calls.filtered = "refusal" if answer.refused else finish, answer.filtered
            calls.warnings |= warnings
            calls.window.vetted |= not answer.filtered

    def _add(self, usage: Usage) -> None:
        self.step.usage.add(usage)
        self.calls.usage.add(usage)


_TICKET: ContextVar[ModelCall | None] = ContextVar("model_call", default=None)


def ticket() -> ModelCall | None:
    """That of the model call which this code is making."""
    call = _TICKET.get()
    return None if call is None or call._is_over else call


@cache
def _warn_once() -> None:
    logger.warning(
        "a model call used an API or a client that the server does not know, so it cannot "
        "repair its history, recover from an overflow or tell why its reply ended"
    )
