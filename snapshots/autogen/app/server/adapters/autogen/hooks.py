"""Wraps the methods by which AutoGen's agents and teams are run. Outside a turn nothing changes.

They are wrapped on the classes, since a tool's code may run an agent that nothing else leads to.
"""

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from functools import cache, wraps
from typing import Any

from autogen_agentchat.agents import AssistantAgent, BaseChatAgent, UserProxyAgent
from autogen_agentchat.teams import BaseGroupChat
from autogen_core.memory import ListMemory

from app.server.adapters.autogen.cast import CAST
from app.server.adapters.autogen.pauses import run_assistant, run_user_proxy
from app.server.adapters.autogen.rewinding import once
from app.server.adapters.autogen.teams import run_team

Method = Callable[..., Any]


@cache
def install() -> None:
    _wrap(BaseChatAgent, "__init__", _noting)
    _wrap(BaseChatAgent, "run", _on_own_copy)
    _wrap(BaseChatAgent, "run_stream", _streaming)
    _wrap(AssistantAgent, "on_messages_stream", _streaming, run_assistant)
    _wrap(AssistantAgent, "save_state", _on_own_copy)
    _wrap(AssistantAgent, "load_state on_reset", _on_own_copy, True)
    _wrap(UserProxyAgent, "on_messages_stream", _streaming, run_user_proxy)
    _wrap(BaseGroupChat, "__init__", _noting)
    _wrap(BaseGroupChat, "run_stream", _streaming, run_team)
    _wrap(BaseGroupChat, "save_state", _on_own_copy)
    _wrap(BaseGroupChat, "load_state reset", _on_own_copy, True)
    _wrap(ListMemory, "__init__", _dating)
    _wrap(ListMemory, "add clear", _claiming)


def _wrap(kind: type, names: str, wrapper: Callable[..., Method], *options: Any) -> None:
    for name in names.split():
        method = getattr(kind, name)
        setattr(kind, name, wraps(method)(wrapper(method, *options)))


def _noting(method: Method) -> Method:
    def construct(node: Any, *arguments: Any, **options: Any) -> None:
        method(node, *arguments, **options)
        if cast := CAST.get():
            cast.copies.made[id(node)] = node

    return construct


def _dating(method: Method) -> Method:
    def construct(memory: Any, *arguments: Any, **options: Any) -> None:
        method(memory, *arguments, **options)
        if CAST.get():
            memory.of_a_turn = True

    return construct


def _claiming(method: Method) -> Method:
    async def write(memory: Any, *arguments: Any, **options: Any) -> None:
        if cast := CAST.get():
            cast.claim(memory)
        await method(memory, *arguments, **options)

    return write


def _on_own_copy(method: Method, erases: bool = False) -> Method:
    async def call(node: Any, *arguments: Any, **options: Any) -> Any:
        if cast := CAST.get():
            place = cast.turn.places[node := await cast.find(node)]
            if erases and (place.resume is not None or place.repeat):
                return None  # code that starts again after a pause has done this before
        return await method(node, *arguments, **options)

    return call


def _streaming(method: Method, run: Method | None = None) -> Method:
    async def stream(node: Any, *arguments: Any, **options: Any) -> AsyncGenerator[Any, None]:
        if cast := CAST.get():
            node = await cast.find(node)
        if cast and run:
            items = once(cast.turn, node, run(cast.turn, method, node, *arguments, **options))
        else:
            items = method(node, *arguments, **options)
        async with aclosing(items):
            async for item in items:
                yield item

    return stream
