"""The private names of LangChain and LangGraph that the adapter uses.

A compiled graph takes no more middleware, so the server wraps the functions with which a graph
starts, a ToolNode runs a call and `create_agent` calls its model.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial, partialmethod
from types import CellType, FunctionType, SimpleNamespace
from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import ModelRetryMiddleware, ToolRetryMiddleware
from langchain_core.language_models import FakeListChatModel
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables import config as core_config
from langgraph._internal import _config, _runnable, _serde, _typing
from langgraph.prebuilt import ToolNode, tool_node
from langgraph.pregel import Pregel, _read
from langgraph.types import Command

from ...core.private import require_private

MODEL_STEP = "model wrap_model_call_handler _execute_model_sync _execute_model_async"
TOOL_NODE = (
    "_run_one _arun_one _execute_tool_sync _execute_tool_async _wrap_tool_call _awrap_tool_call"
)
MISSING = _typing.MISSING
"""The value of a channel that is empty."""
TRACE_METADATA = (
    (core_config, "_get_langsmith_inheritable_metadata_from_config"),
    (_config, "_get_tracing_metadata_defaults"),
)
"""The functions that copy `configurable` into a trace."""


def check() -> None:
    require_private(
        "langgraph",
        (Pregel, "_defaults"),
        (_config, "DEFAULT_RECURSION_LIMIT"),
        TRACE_METADATA[1],
        (_read, "ChannelRead"),
        (Command, "_update_as_tuples"),
        (_runnable, "RunnableCallable"),
        (_serde, "build_serde_allowlist"),
    )
    require_private(
        "langgraph-prebuilt", (ToolNode([]), TOOL_NODE), (tool_node, "_handle_tool_error")
    )
    require_private("langchain-core", TRACE_METADATA[0])
    step = model_step(create_agent(FakeListChatModel(responses=[])))
    require_private(
        "langchain",
        (SimpleNamespace(__name__="create_agent", **step), MODEL_STEP),
        (ModelRetryMiddleware, "_format_failure_message"),
        (ToolRetryMiddleware, "_format_failure_message"),
    )


@cache
def wrap(holder: type, name: str, wrapper: Callable[..., Any]) -> None:
    """Once, and on the class, to reach agents that are only ever called from inside a tool.

    The wrapper gets the original method after `self`.
    """
    setattr(holder, name, partialmethod(wrapper, getattr(holder, name)))


@cache
def wrap_function(holder: Any, name: str, wrapper: Callable[..., Any]) -> None:
    """The same for a static method or a module's function. The wrapper gets the original first."""
    wrapped = partial(wrapper, getattr(holder, name))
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
