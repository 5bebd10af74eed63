"""Puts the server around every agent and model that runs in a turn.

A tool may build an agent of its own, where no hook could be added to it, or ask a model with no
agent around it. So this wraps the methods that make and start them.
"""

import asyncio
import copy
import threading
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, closing, nullcontext
from functools import cache, partial, wraps
from typing import Any, cast
from weakref import WeakSet

from strands import Agent
from strands.event_loop import event_loop
from strands.models import Model
from strands.multiagent import Swarm
from strands.multiagent.graph import Graph
from strands.vended_plugins.steering import LLMSteeringHandler

from ...providers.calls import ticket
from ..threads import follow_work
from ..tool_errors import tool_failure
from . import defaults, sharing
from .scope import SCOPE, Scope
from .tool_calls import is_refusal

Stream = AsyncGenerator[Any, None]
_wrapped: WeakSet[type] = WeakSet()


async def _within(context: Any, start: Callable[[], Stream]) -> Stream:
    """Nothing is started until the first event is asked for."""
    with context:
        async with aclosing(start()) as events:
            async for event in events:
                yield event


async def _in_turn(scope: Scope, runner: Any, events: Any) -> Stream:
    scope.meet(runner)
    # A subclass may change the events of the method that it overrides, so only its own count.
    is_outermost = runner not in scope.streaming
    member, speaks = scope.members[runner], is_outermost and runner in scope.speakers
    scope.streaming.add(runner)
    if speaks and not member.lasts and not runner._interrupt_state.activated:
        runner.messages += copy.deepcopy(scope.earlier)
    try:
        async for event in events:
            if speaks:
                is_first = "data" in event and not scope.events.is_open(runner)
                scope.events.hear(runner, member.speaker, event)
                if is_first:  # send it now: Strands reads buffered chunks without yielding
                    await asyncio.sleep(0)
            yield event
    except Exception as error:
        if is_refusal(error):
            scope.error = error
        if member.is_helper and is_outermost:  # its parent's model is given the exception's text
            raise RuntimeError(tool_failure(error, corrects=True)) from None
        raise
    finally:
        if is_outermost:
            scope.streaming.discard(runner)
        await events.aclose()


def _on_server_loop(method: Any) -> Any:
    """Strands would start a second event loop, on which the shared model client cannot work."""

    @wraps(method)
    def in_turn(runner: Any, *arguments: Any, **options: Any) -> Any:
        if not (scope := SCOPE.get()):
            with sharing.outside_turn(runner):  # now, since Strands goes on in another thread
                return method(runner, *arguments, **options)
        if threading.current_thread() is scope.thread:
            return method(runner, *arguments, **options)
        running = runner.invoke_async(*arguments, **options)
        return asyncio.run_coroutine_threadsafe(running, scope.loop).result()

    return in_turn


def wrap_stream(kind: type) -> None:
    owner: Any = next(each for each in kind.__mro__ if "stream_async" in vars(each))

    @wraps(method := owner.stream_async)
    def stream(runner: Any, *arguments: Any, **options: Any) -> Any:
        start = partial(method, runner, *arguments, **options)
        if scope := SCOPE.get():
            return _in_turn(scope, runner, start())
        return _within(sharing.outside_turn(runner), start)

    if owner not in _wrapped:
        _wrapped.add(owner)
        owner.stream_async = stream


def _when_made(method: Any) -> Any:
    @wraps(method)
    def make(runner: Any, *arguments: Any, **options: Any) -> None:
        is_replaced = (scope := SCOPE.get()) and scope.saves_instead and not scope.built
        if is_replaced and type(options.get("session_manager")) in defaults.ONLY_SAVE:
            del options["session_manager"]  # it would load its one history for every user
        method(runner, *arguments, **options)
        if isinstance(runner, Swarm):
            defaults.chosen[runner] = set(options)
        sharing.share(runner)

    return make


def _off_loop(steer: Any) -> Any:
    """It waits for its model as a plain function does, which would stall every session."""

    @wraps(steer)
    async def ask(*arguments: Any, **options: Any) -> Any:
        start = partial(steer, *arguments, **options)
        return await (asyncio.to_thread(lambda: asyncio.run(start())) if SCOPE.get() else start())

    return ask


def _wrap_models(kind: Any) -> None:
    for name in {"stream", "structured_output", "_compact"} & vars(kind).keys():
        setattr(kind, name, (_counted if name == "_compact" else _ticketed)(getattr(kind, name)))
    for each in kind.__subclasses__():
        _wrap_models(each)


def _when_defined(kind: Any, /, **options: Any) -> None:
    super(Model, kind).__init_subclass__(**options)
    _wrap_models(kind)


def _ticketed(method: Any) -> Any:
    """It starts under the ticket, so that a method which only calls another takes no second one."""

    @wraps(method)
    def ask(*arguments: Any, **options: Any) -> Any:
        scope, start = SCOPE.get(), partial(method, *arguments, **options)
        return scope.ticketed(_within(nullcontext(), start)) if scope and not ticket() else start()

    return ask


def _counted(compact: Any) -> Any:
    """Anthropic's own summary is no ordinary reply, so its request is left unread."""

    @wraps(compact)
    async def ask(*arguments: Any, **options: Any) -> Any:
        if not (scope := SCOPE.get()):
            return await compact(*arguments, **options)
        with closing(scope.run.model_call("model", helper=True)) as call:
            if usage := (summary := await compact(*arguments, **options)).usage:
                call.count(usage["inputTokens"], usage["outputTokens"])
            return summary

    return ask


def _as_loop(recurse: Callable[..., Stream]) -> Callable[..., Stream]:
    """Each cycle ends by calling the next, which would reach Python's limit after about 300."""
    wants_more: dict[int, bool] = {}

    @wraps(recurse)
    async def cycles(*arguments: Any, **options: Any) -> Stream:
        key = id(options.get("structured_output_context") or options)  # new for each run
        is_within = key in wants_more
        wants_more[key] = True
        if is_within:
            return
        try:
            while wants_more[key]:
                wants_more[key] = False
                async with aclosing(recurse(*arguments, **options)) as events:
                    async for event in events:
                        yield event
        finally:
            del wants_more[key]

    return cycles


@cache
def wrap_strands() -> None:
    follow_work()
    kind: Any
    for kind in Agent, Graph, Swarm:
        wrap_stream(kind)
        kind.__init__ = _when_made(kind.__init__)
        kind.__call__ = _on_server_loop(kind.__call__)
    kind = LLMSteeringHandler
    kind.steer_before_tool = _off_loop(kind.steer_before_tool)
    _wrap_models(Model)
    cast(Any, Model).__init_subclass__ = classmethod(_when_defined)
    vars(event_loop)["recurse_event_loop"] = _as_loop(event_loop.recurse_event_loop)
