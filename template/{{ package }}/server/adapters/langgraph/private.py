"""Reaches the private names that patches.py lists."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial, wraps
from types import CellType, FunctionType
from typing import Any

from langchain.agents import create_agent
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables import config as core_config
from langgraph._internal import _config, _runnable, _serde, _typing
from langgraph.prebuilt import ToolNode
from langgraph.pregel import _read
from langgraph.types import Command

MISSING = _typing.MISSING
"""The value of a channel that is empty."""
TRACE_METADATA = (
    (core_config, "_get_langsmith_inheritable_metadata_from_config"),
    (_config, "_get_tracing_metadata_defaults"),
)
"""The functions that copy `configurable` into a trace."""


@cache
def wrap(holder: type, name: str, wrapper: Callable[..., Any]) -> None:
    """Once, and on the class, to reach agents that are only ever called from inside a tool.

    The wrapper gets the original method after `self`.
    """
    method = getattr(holder, name)

    @wraps(method)
    def wrapped(self: Any, /, *given: Any, **options: Any) -> Any:
        return wrapper(self, method, *given, **options)

    setattr(holder, name, wrapped)


@cache
def wrap_function(holder: Any, name: str, wrapper: Callable[..., Any]) -> None:
    """The same for a static method or a module's function. The wrapper gets the original first."""
    wrapped = wraps(function := getattr(holder, name))(partial(wrapper, function))
    setattr(holder, name, staticmethod(wrapped) if isinstance(holder, type) else wrapped)


def functions(runnable: Any) -> list[Any]:
    """The sync and async function of a node that is made of functions."""
    plain = type(runnable) is _runnable.RunnableCallable
    return [runnable.func, runnable.afunc] if plain else []


def model_step(graph: Any) -> dict[str, CellType]:
    """The variables of a `create_agent` graph's model node. Empty for any other graph."""
    node = graph.nodes.get("model")
    return {
        name: cell
        for function in (functions(node.bound) if node else ())
        if function and function.__module__ == create_agent.__module__
        for name, cell in zip(function.__code__.co_freevars, function.__closure__, strict=True)
    }


def enclosed(holder: Any) -> Iterator[Any]:
    """What a function holds on to, one step at a time."""
    if isinstance(holder, FunctionType):
        yield from holder.__closure__ or ()
    elif isinstance(holder, CellType):
        with suppress(ValueError):  # not assigned yet
            yield holder.cell_contents
    elif isinstance(holder, list | tuple):
        yield from filter(callable, holder)


def tool_wrappers(node: ToolNode) -> tuple[Any, Any]:
    """The sync and the async one."""
    return node._wrap_tool_call, node._awrap_tool_call


def messages_of_node(config: RunnableConfig) -> list[Any]:
    """Those of the graph whose node is running, if any is."""
    with suppress(RuntimeError, LookupError):
        messages = _read.ChannelRead.do_read(config, select="messages")
        return messages if isinstance(messages, list) else []
    return []


def is_default_limit(limit: int) -> bool:
    """`create_agent` and deep agents give theirs as any owner would."""
    is_unset = "LANGGRAPH_DEFAULT_RECURSION_LIMIT" not in os.environ
    return limit == 9999 or (is_unset and limit == _config.DEFAULT_RECURSION_LIMIT)


def writes_of(command: Command[Any]) -> list[tuple[str, Any]]:
    return list(command._update_as_tuples())


def classes_in(schemas: list[Any]) -> set[tuple[str, ...]]:
    return _serde.build_serde_allowlist(schemas=schemas)
