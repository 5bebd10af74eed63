"""Makes the owner's agent and chat middleware work although the server always streams.

Middleware written for `await agent.run()` takes `context.result` for a whole response. Given a
stream it would fail or, worse, filter nothing.
"""

import inspect
from collections.abc import AsyncIterator, Iterable
from functools import partial
from types import CodeType
from typing import Any

from agent_framework import (
    AgentMiddleware,
    AgentResponse,
    AgentResponseUpdate,
    ChatMiddleware,
    ChatResponse,
    ChatResponseUpdate,
    Content,
    MiddlewareTermination,
    ResponseStream,
)

from app.server.adapters.inspection import walk
from app.server.adapters.maf import private
from app.server.adapters.maf.clients import Next
from app.server.adapters.maf.stage import STAGE
from app.server.errors import GuardrailError

ABOUT_STREAMS = (
    *("ResponseStream", "AgentResponseUpdate", "ChatResponseUpdate", "get_final_response"),
    *("stream_", "with_transform", "with_result", "with_update", "with_cleanup"),
)
"""How the names begin that show code to handle a streamed result."""


def adapted(middleware: Iterable[Any]) -> list[Any]:
    return [each if _is_ready(each) else _adapt(each) for each in middleware]


def _is_ready(middleware: Any) -> bool:
    return isinstance(middleware, _Filter) or _is_frameworks(middleware)


def _adapt(middleware: Any) -> Any:
    kind = {"agent": _AgentFilter, "chat": _ChatFilter}.get(private.kind_of(middleware))
    return kind(middleware) if kind else middleware


class _Filter:
    def __init__(self, middleware: Any) -> None:
        is_class = isinstance(middleware, AgentMiddleware | ChatMiddleware)
        self._process = middleware.process if is_class else middleware
        names = {name for part in walk(middleware, _parts) for name in _names(part)}
        self._needs_whole = "result" in names and not any(
            name.startswith(ABOUT_STREAMS) for name in names
        )

    async def process(self, context: Any, call_next: Next) -> None:
        if not (stage := STAGE.get()) or not context.stream:
            await self._process(context, call_next)
            return

        async def call_for_whole() -> None:
            context.stream = True
            try:
                await call_next()
                if isinstance(context.result, ResponseStream):
                    context.result = await context.result.get_final_response()
            finally:
                context.stream = False

        context.stream, ending = not self._needs_whole, None
        try:
            await self._process(context, call_for_whole if self._needs_whole else call_next)
        except MiddlewareTermination as termination:
            context.result, ending = context.result or termination.result, termination
        finally:
            context.stream = True
        if isinstance(context.result, AgentResponse | ChatResponse):
            context.result = _replayed(context.result)
        if context.result is None and context.session in stage.served:
            raise GuardrailError from None
        if ending:
            raise ending


class _AgentFilter(_Filter, AgentMiddleware):
    pass


class _ChatFilter(_Filter, ChatMiddleware):
    pass


def _replayed(response: AgentResponse[Any] | ChatResponse[Any]) -> ResponseStream[Any, Any]:
    update: Any = AgentResponseUpdate if isinstance(response, AgentResponse) else ChatResponseUpdate

    async def updates() -> AsyncIterator[Any]:
        for message in response.messages:
            yield update(
                contents=list(message.contents),
                role=message.role,
                author_name=message.author_name,
                message_id=message.message_id,
                finish_reason=response.finish_reason,
            )
        if response.usage_details:
            yield update(contents=[Content.from_usage(response.usage_details)])

    return ResponseStream(updates(), finalizer=lambda _: response)


def _is_frameworks(thing: Any) -> bool:
    return str(thing.__module__).startswith("agent_framework")


def _parts(thing: Any) -> list[Any]:
    """The owner's code that a middleware may run."""
    if isinstance(thing, CodeType):
        return [each for each in thing.co_consts if isinstance(each, CodeType)]
    if isinstance(thing, partial):
        return [thing.func]
    if inspect.ismethod(thing):
        return [thing.__func__, thing.__self__]
    if inspect.isfunction(thing):
        known = inspect.getclosurevars(thing)
        used = filter(inspect.isfunction, (*known.globals.values(), *known.nonlocals.values()))
        package = thing.__module__.partition(".")[0]
        return [thing.__code__, *(f for f in used if f.__module__.partition(".")[0] == package)]
    classes = (base for base in type(thing).__mro__ if not _is_frameworks(base))
    members = (getattr(each, "__func__", each) for base in classes for each in vars(base).values())
    return list(filter(inspect.isfunction, members))


def _names(thing: Any) -> tuple[str, ...]:
    return thing.co_names if isinstance(thing, CodeType) else ()
