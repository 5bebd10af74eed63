"""Looks over the owner's graph at start-up."""

from collections.abc import Iterator
from functools import partial
from types import FunctionType, MethodType, ModuleType
from typing import Any

from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.runnables import RunnableBinding
from langchain_core.tools import StructuredTool, Tool
from langgraph.graph.state import CompiledStateGraph
from langgraph.prebuilt import ToolNode
from langgraph.pregel import Pregel

from ...core.owner import is_owners
from ..inspection import walk
from . import private

Graph = CompiledStateGraph[Any, Any, Any, Any]


def is_team(graph: Graph) -> bool:
    """Whether more than one of its nodes might speak."""
    nodes = [node.runnable for node in graph.builder.nodes.values()]
    return not private.model_step(graph) and sum(not isinstance(n, ToolNode) for n in nodes) > 1


def as_nodes(graph: Any) -> list[Any]:
    """The graph, and every graph that is itself a node in it."""

    def nested(each: Any) -> Iterator[Any]:
        return (node.bound for node in each.nodes.values() if isinstance(node.bound, Pregel))

    return list(walk(graph, nested))


def tools_of(graphs: list[Graph]) -> dict[str, Any]:
    nodes = [node.bound for graph in reversed(graphs) for node in graph.nodes.values()]
    return {
        name: tool
        for node in nodes
        if isinstance(node, ToolNode)
        for name, tool in node.tools_by_name.items()
    }


def reachable(graph: Graph) -> tuple[list[Graph], list[HumanInTheLoopMiddleware[Any, Any, Any]]]:
    """Every graph and review middleware that its code can reach, helpers inside tools included."""
    found: list[Any] = list(walk(graph, _leads_to))
    return (
        [each for each in found if isinstance(each, CompiledStateGraph)],
        [each for each in found if isinstance(each, HumanInTheLoopMiddleware)],
    )


def _leads_to(holder: Any) -> Iterator[Any]:
    yield from private.functions(holder)
    yield from private.enclosed(holder)
    match holder:
        case Pregel():
            for node in holder.nodes.values():
                yield from (node.bound, *node.subgraphs)
        case ToolNode():
            yield from holder.tools_by_name.values()
        case StructuredTool() | Tool():
            yield from (holder.func, holder.coroutine)
        case RunnableBinding():
            yield holder.bound
        case partial():
            yield from (holder.func, *holder.args, *holder.keywords.values())
        case MethodType():
            yield from (holder.__self__, holder.__func__)
        case FunctionType() if is_owners(holder.__module__):
            yield from (each for each in holder.__globals__.values() if not _is_code(each))
        case dict():
            yield from (value for value in holder.values() if isinstance(value, Pregel))
        case ModuleType() if is_owners(holder.__name__):
            yield vars(holder)
        case _ if is_owners(type(holder).__module__):
            yield getattr(holder, "__dict__", None)


def _is_code(thing: object) -> bool:
    """A module's other functions and tools may be another agent's."""
    return isinstance(thing, FunctionType | StructuredTool | Tool)
