"""Looks over the owner's graph at start-up, and refuses what the server could not keep."""

import operator
from collections.abc import Iterator
from types import FunctionType, MethodType
from typing import Any

from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.runnables import RunnableBinding
from langchain_core.tools import StructuredTool, Tool
from langgraph.graph.state import CompiledStateGraph
from langgraph.prebuilt import ToolNode
from langgraph.pregel import Pregel

from ...core.errors import StartupError
from ..inspection import fixed_history, walk
from . import private, rewiring

Graph = CompiledStateGraph[Any, Any, Any, Any]
WRAP_IT = "Call it from a node of a StateGraph(MessagesState), and return that graph, compiled."


def checked(graph: Any) -> list[Graph]:
    """The graph and its subgraphs."""
    if not isinstance(graph, CompiledStateGraph):
        raise StartupError(
            "build_agent() must return create_agent(...) or StateGraph.compile(). "
            f"Is it an @entrypoint or a chain? {WRAP_IT}"
        )
    if "messages" not in graph.builder.schemas[graph.builder.input_schema]:
        raise StartupError(f"The graph's input has no `messages` key to take a prompt. {WRAP_IT}")
    subgraphs: list[Any] = [sub for _, sub in graph.get_subgraphs(recurse=True)]
    graphs = [rewiring.with_tool_node(graph), *subgraphs]
    for each in graphs:
        if problem := next(_problems(each, nested=each is not graphs[0]), None):
            raise StartupError(f"The graph {each.name!r} cannot be served. {problem}")
    return [each for each in graphs if isinstance(each, CompiledStateGraph)]


def _problems(graph: Any, nested: bool) -> Iterator[str]:
    if not isinstance(graph, Pregel):
        yield (
            "It keeps its state on another server, where a failed turn cannot be undone. Import "
            "the graph itself, and use it as a subgraph."
        )
    if nested and (graph.interrupt_before_nodes or graph.interrupt_after_nodes):
        yield (
            "LangGraph does not report a subgraph's interrupt_before or interrupt_after beside "
            "another pause, so it could be passed unasked. Call interrupt() in the node."
        )
    for key, channel in graph.channels.items():
        if getattr(channel, "operator", None) in (operator.add, operator.iadd):
            for name, node in graph.nodes.items():
                sub = node.bound
                if isinstance(sub, Pregel) and key in sub.output_channels:
                    yield (
                        f"The subgraph {name!r} returns all of {key!r}, which operator.add would "
                        "double on each turn. Use a reducer that skips repeats, like add_messages."
                    )
    if step := private.model_step(graph):
        settings = vars(step["model"].cell_contents)
        if problem := fixed_history(settings, settings.get("kwargs")):
            yield problem


def is_team(graph: Graph) -> bool:
    """Whether more than one of its nodes might speak."""
    nodes = [node.runnable for node in graph.builder.nodes.values()]
    return not private.model_step(graph) and sum(not isinstance(n, ToolNode) for n in nodes) > 1


def tools_of(graphs: list[Graph]) -> dict[str, Any]:
    nodes = [node.bound for graph in reversed(graphs) for node in graph.nodes.values()]
    return {
        name: tool
        for node in nodes
        if isinstance(node, ToolNode)
        for name, tool in node.tools_by_name.items()
    }


def reachable(graph: Graph) -> tuple[list[Graph], list[HumanInTheLoopMiddleware[Any, Any, Any]]]:
    """Every graph and review middleware that its code names, helpers inside tools included."""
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
        case MethodType():
            yield holder.__self__
        case FunctionType():
            named = map(holder.__globals__.get, holder.__code__.co_names)
            yield from (value for value in named if isinstance(value, Pregel | dict))
        case dict():
            yield from (value for value in holder.values() if isinstance(value, Pregel))
