"""The private names of LangChain and LangGraph that the adapter uses.

A compiled graph takes no more middleware, so the server wraps the functions with which a graph
starts, a ToolNode runs a call and `create_agent` calls its model.
"""

from collections.abc import Callable
from functools import cache, partialmethod
from types import CellType, SimpleNamespace
from typing import Any

from langchain.agents import create_agent
from langchain_core.language_models import FakeListChatModel
from langgraph._internal import _runnable, _serde, _typing
from langgraph.prebuilt import ToolNode
from langgraph.pregel import Pregel
from langgraph.types import Command

from app.server.private import require_private

MODEL_STEP = "model _execute_model_sync _execute_model_async"
TOOL_NODE = "_run_one _arun_one _execute_tool_sync _execute_tool_async _awrap_tool_call"
MISSING = _typing.MISSING
"""The value of a channel that is empty."""


def check() -> None:
    require_private(
        "langgraph",
        (Pregel, "_defaults"),
        (Command, "_update_as_tuples"),
        (_runnable, "RunnableCallable"),
        (_serde, "build_serde_allowlist"),
    )
    require_private("langgraph-prebuilt", (ToolNode([]), TOOL_NODE))
    step = model_step(create_agent(FakeListChatModel(responses=[])))
    require_private("langchain", (SimpleNamespace(__name__="create_agent", **step), MODEL_STEP))


@cache
def wrap(holder: type, name: str, wrapper: Callable[..., Any]) -> None:
    """Once, and on the class, to reach agents that are only ever called from inside a tool.

    The wrapper gets the original method after `self`.
    """
    setattr(holder, name, partialmethod(wrapper, getattr(holder, name)))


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


def tool_middleware(node: ToolNode) -> Any:
    return node._awrap_tool_call


def writes_of(command: Command[Any]) -> list[tuple[str, Any]]:
    return list(command._update_as_tuples())


def classes_in(schemas: list[Any]) -> set[tuple[str, ...]]:
    return _serde.build_serde_allowlist(schemas=schemas)
