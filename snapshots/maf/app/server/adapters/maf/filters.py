"""Makes the owner's agent and chat middleware take effect, whichever form it was written for.

The server always streams. Middleware written for `await agent.run()` expects a whole response, and
other middleware expects a stream. So `call_next` waits for the response and gives it whole.
Middleware that makes no use of it, fails on it unread, or asks for the form and changes nothing, is
shown it again as a stream.
"""

import copy
from collections.abc import Iterable
from inspect import isawaitable
from typing import Any

from agent_framework import (
    AgentContext,
    AgentMiddleware,
    AgentResponse,
    ChatMiddleware,
    ChatResponse,
    Message,
    MiddlewareTermination,
    ResponseStream,
)

from ...core.errors import ApiError, GuardrailError
from . import private
from .replays import Replay, Response, content_of, finished
from .scope import SCOPE, Next, Scope
from .views import AgentView, ChatView, Use, share

DECLINED = (AssertionError, NotImplementedError)
"""How middleware says that it was not written for this form."""
MISUSED = (AttributeError, TypeError)
"""How it fails if it takes a whole response for a stream."""


def adapted(middleware: Iterable[Any]) -> list[Any]:
    return [part for each in middleware for part in _adapt(each)]


def unwrapped(middleware: Any) -> Any:
    return middleware.own if isinstance(middleware, _Filter) else middleware


def is_frameworks(code: Any) -> bool:
    return str(getattr(code, "__module__", "")).startswith("agent_framework")


def _adapt(middleware: Any) -> list[Any]:
    parts = private.by_kind(middleware)
    if isinstance(middleware, _Filter) or all(is_frameworks(_code(each)) for _, each in parts):
        return [middleware]
    kinds = {"agent": _AgentFilter, "chat": _ChatFilter}
    return [
        kinds[kind](each) if kind in kinds and not is_frameworks(_code(each)) else each
        for kind, each in parts
    ]


def _code(middleware: Any) -> Any:
    return getattr(middleware, "process", middleware)


class _Filter:
    def __init__(self, middleware: Any) -> None:
        self.own = middleware

    async def process(self, context: Any, call_next: Next) -> None:
        if not (scope := SCOPE.get()) or not context.stream:
            await _code(self.own)(context, call_next)
            return
        passage = _Passage(scope, self.own, context, call_next)
        response = await passage.filtered()
        if response is None and context.session in scope.served:
            raise GuardrailError from None
        context.result = response and Replay(response).stream
        if passage.ending:
            raise passage.ending


class _AgentFilter(_Filter, AgentMiddleware):
    pass


class _ChatFilter(_Filter, ChatMiddleware):
    pass


class _Passage:
    """One response's way through one middleware."""

    def __init__(self, scope: Scope, middleware: Any, context: Any, call_next: Next) -> None:
        self.ending: MiddlewareTermination | None = None
        self._scope, self._middleware = scope, middleware
        self._context, self._call_next = context, call_next
        self._is_agents = isinstance(context, AgentContext)
        self._events = scope.served.get(context.session)
        self._fields = vars(context) | {"messages": list(context.messages)}
        self._input = content_of(context.messages)
        self._response: Response | None = None
        """What `call_next` last gave, with its `_content` and `_requests` as they were then."""
        self._content: list[Any] | None = None
        self._requests: list[Any] = []
        self._call_ids: set[str] = set()
        self._is_calling = self._has_changed_input = False

    async def filtered(self) -> Response | None:
        response = await self._in_its_form()
        if not (response and self._is_agents):
            return response
        assert isinstance(response, AgentResponse)
        kept = {request.id for request in response.user_input_requests}
        if lost := [request for request in self._requests if request.id not in kept]:
            response = copy.copy(response)  # a filter that keeps only text must not end a pause
            response.messages = [*response.messages, Message("assistant", lost)]
        self._scope.revise_calls(self._call_ids, response)
        return response

    async def _in_its_form(self) -> Response | None:
        whole, streamed = Use(), Use()
        response = failure = None
        try:
            response = await self._attempt(whole, stream=False)
        except (*DECLINED, *MISUSED) as error:
            if self._is_calling or whole.has_read:
                raise
            failure = error
        else:
            is_same = response and content_of(response.messages) == self._content
            may_filter_streams = whole.has_asked and whole.has_only_read and is_same
            if self.ending or not whole.has_looked or (whole.has_acted and not may_filter_streams):
                return response
        if response and self._response:
            self._response, self._content = response, content_of(response.messages)
        unfit = (*DECLINED, *MISUSED) if whole.has_read else DECLINED
        try:
            again = await self._attempt(streamed, stream=True)
        except unfit:
            if self._is_calling or failure or streamed.has_acted:
                raise
            return response
        if isinstance(failure, MISUSED) and not streamed.has_acted:
            raise failure  # it was a fault, and may have kept a filter from its work
        return again if self.ending else again or response

    async def _attempt(self, use: Use, stream: bool) -> Response | None:
        view = (AgentView if self._is_agents else ChatView)(self._fields, stream, use)
        is_repeat = self._response is not None

        async def call_next() -> None:
            if not is_repeat:
                await self._call(view)
            elif content_of(view.messages) != self._input and not self._has_changed_input:
                raise ApiError(
                    "turn_failed",
                    "A middleware of the agent changes the messages only in a streamed run, and "
                    "the model had been called. Change them whatever `context.stream` is.",
                )
            view.give(self._response)

        try:
            try:
                await _code(self._middleware)(view, call_next)
            except MiddlewareTermination as ending:
                self.ending = ending
                if view.result is None:
                    view.result = ending.result or self._context.result
            finally:
                left = view.close()
            response = await self._whole(left)
        except BaseException:
            for hook in view.stream_cleanup_hooks:
                if isawaitable(cleaning := hook()):
                    await cleaning
            raise
        if response and view.has_hooks():
            return await self._whole(await private.with_hooks(view, Replay(response).stream))
        return response

    async def _call(self, view: Any) -> None:
        context, self._is_calling = self._context, True
        self._has_changed_input = content_of(view.messages) != self._input
        share(view, context)
        context.result = None
        await self._call_next()
        result: Any = context.result
        if isinstance(stream := result, ResponseStream):
            while view.stream_consumption_context_manager_factories:
                stream.with_consumption_context_manager(
                    view.stream_consumption_context_manager_factories.pop(0)
                )
            async with stream:
                async for update in stream:
                    self._overhear(update)
                result = await stream.get_final_response()
        share(context, view)
        context.result, self._response, self._is_calling = None, result, False
        self._content = result and content_of(result.messages)
        self._requests = result.user_input_requests if result and self._is_agents else []

    def _overhear(self, update: Any) -> None:
        """So that the reply keeps its order, and can go out live if the owner wants that."""
        if not self._events:
            return
        self._events.hear(update, self._middleware)
        for content in update.contents if self._is_agents else ():
            if content.type in ("function_call", "function_result"):
                self._call_ids.add(content.call_id)
            if content.type == "function_result":
                self._scope.show_result(content)

    async def _whole(self, result: Any) -> Response | None:
        if isinstance(result, ResponseStream):
            kind = AgentResponse if self._is_agents else ChatResponse
            return await finished(result, kind, self._content)
        return result if isinstance(result, AgentResponse | ChatResponse) else None
