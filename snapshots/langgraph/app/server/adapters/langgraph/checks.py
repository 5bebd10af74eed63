"""Refuses at start-up a graph that the server could not keep."""

import operator
from collections.abc import Iterator
from typing import Any

from langgraph.channels import LastValue
from langgraph.graph.state import CompiledStateGraph, StateGraph
from langgraph.pregel import Pregel

from ...core.errors import StartupError
from ..inspection import fixed_history
from . import private, rewiring
from .graphs import Graph
from .inputs import WRAP_IT, around_entrypoint, is_entrypoint


def checked(graph: Any) -> list[Graph]:
    """The graph and its subgraphs."""
    if isinstance(graph, StateGraph):
        graph = graph.compile()
    elif is_entrypoint(graph):
        graph = around_entrypoint(graph)
    if not isinstance(graph, CompiledStateGraph):
        raise StartupError(f"A {type(graph).__name__} is no StateGraph. {WRAP_IT}")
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
                if isinstance(node.bound, Pregel) and _hands_back(node.bound, key):
                    yield (
                        f"The subgraph {name!r} returns all of {key!r}, which operator.add would "
                        "double on each turn. Use a reducer that skips repeats, like add_messages."
                    )
    if step := private.model_step(graph):
        settings = vars(step["model"].cell_contents)
        if problem := fixed_history(settings, settings.get("kwargs")):
            yield problem


def _hands_back(graph: Any, key: str) -> bool:
    """Whether its output has all that it was given under this key, whatever its nodes write."""
    builder = getattr(graph, "builder", None)
    is_given = not builder or key in builder.schemas[builder.input_schema]
    replaces = isinstance(graph.channels.get(key), LastValue)
    return key in graph.output_channels and is_given and not replaces
