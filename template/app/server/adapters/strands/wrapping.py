"""Puts the server around every agent that runs in a turn.

A tool may build an agent of its own, where no hook could be added to it. So this wraps the methods
that make and start an agent or a team.
"""

import asyncio
import copy
import threading
from collections.abc import AsyncGenerator
from contextlib import aclosing
from functools import cache, wraps
from typing import Any
from weakref import WeakSet

from strands import Agent
from strands.event_loop import event_loop
from strands.multiagent import Swarm
from strands.multiagent.graph import Graph

from ..tool_errors import tool_failure
from . import limits, sharing
from .model_calls import wrap_models
from .scope import SCOPE, Scope
from .tool_calls import is_refusal

_wrapped: WeakSet[type] = WeakSet()


async def _outside_turn(runner: Any, events: Any) -> AsyncGenerator[Any, None]:
    with sharing.outside_turn(runner):
        async with aclosing(events):
            async for event in events:
                yield event


async def _in_turn(scope: Scope, runner: Any, events: Any) -> AsyncGenerator[Any, None]:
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
        scope, events = SCOPE.get(), method(runner, *arguments, **options)
        return _in_turn(scope, runner, events) if scope else _outside_turn(runner, events)

    if owner not in _wrapped:
        _wrapped.add(owner)
        owner.stream_async = stream


def _when_made(method: Any) -> Any:
    @wraps(method)
    def make(runner: Any, *arguments: Any, **options: Any) -> None:
        method(runner, *arguments, **options)
        if isinstance(runner, Swarm):
            limits.chosen[runner] = set(options)
        sharing.share(runner)

    return make


@cache
def wrap_strands() -> None:
    kind: Any
    for kind in Agent, Graph, Swarm:
        wrap_stream(kind)
        kind.__init__ = _when_made(kind.__init__)
        kind.__call__ = _on_server_loop(kind.__call__)
    wrap_models()
    vars(event_loop)["recurse_event_loop"] = limits.as_loop(event_loop.recurse_event_loop)
