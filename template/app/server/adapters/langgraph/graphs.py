"""Looks over the owner's graph at start-up, and refuses what a snapshot could not hold."""

import operator
from collections.abc import Iterator
from typing import Any

from langgraph.channels import BinaryOperatorAggregate
from langgraph.graph import END
from langgraph.graph.state import CompiledStateGraph
from langgraph.prebuilt import ToolNode
from langgraph.pregel import Pregel
from langgraph.store.memory import InMemoryStore
from langgraph.types import Send

from app.server.adapters.inspection import fixed_history
from app.server.adapters.langgraph.hooks import model_step
from app.server.errors import StartupError

Graph = CompiledStateGraph[Any, Any, Any, Any]


def checked(graph: Any) -> list[Graph]:
    """The graph and its subgraphs."""
    if not isinstance(graph, CompiledStateGraph):
        raise StartupError("build_agent() must return create_agent(...) or StateGraph.compile().")
    if not isinstance(graph.channels.get("messages"), BinaryOperatorAggregate) or (
        "messages" not in graph.builder.schemas[graph.builder.input_schema]
    ):
        raise StartupError(
            "The graph's state and input need a `messages` key with a reducer, as in MessagesState."
        )
    try:
        if graph.context_schema:
            graph.context_schema()
    except (TypeError, ValueError):
        raise StartupError(
            "The graph's context_schema has required fields, which no request may fill. Give them "
            "defaults, and read the user and the request's context from current_turn()."
        ) from None
    graphs = [_with_tool_node(graph), *(sub for _, sub in graph.get_subgraphs(recurse=True))]
    for each in graphs:
        if problem := next(_problems(each), None):
            raise StartupError(f"The graph {each.name!r} cannot be served. {problem}")
    return [each for each in graphs if isinstance(each, CompiledStateGraph)]


def _problems(graph: Any) -> Iterator[str]:
    if not isinstance(graph, Pregel):
        yield "It keeps its state on another server, where a failed turn cannot be undone."
    if graph.interrupt_before_nodes or graph.interrupt_after_nodes:
        yield "interrupt_before and interrupt_after ask nothing. Call interrupt() in the node."
    if isinstance(graph.store, InMemoryStore):
        yield "All sessions would share its InMemoryStore, which is never saved. Use a state key."
    if graph.cache is not None:
        yield "Its cache would give one session the results of another. Remove it."
    for key, channel in graph.channels.items():
        if (kind := type(channel).__name__) in ("DeltaChannel", "TranscriptChannel"):
            yield f"The {kind} of {key!r} needs every past checkpoint. Use a plain reducer."
        if getattr(channel, "operator", None) in (operator.add, operator.iadd):
            for name, node in graph.nodes.items():
                sub = node.bound
                if isinstance(sub, Pregel) and key in sub.output_channels:
                    yield (
                        f"The subgraph {name!r} returns all of {key!r}, which operator.add would "
                        "double on each turn. Use a reducer that skips repeats, like add_messages."
                    )
    if step := model_step(graph):
        settings = vars(step["model"].cell_contents)
        if problem := fixed_history(settings, settings.get("kwargs")):
            yield problem


def _with_tool_node(graph: Graph) -> Graph:
    """`create_agent` leaves the node out if it has no tools, but the server may add some."""
    builder = graph.builder
    if not model_step(graph) or builder.edges != {("__start__", "model"), ("model", END)}:
        return graph

    async def route(state: Any) -> Any:
        return [Send("tools", [call]) for call in state["messages"][-1].tool_calls] or END

    builder.compiled = False
    builder.edges.remove(("model", END))
    builder.add_node("tools", ToolNode([])).add_edge("tools", "model")
    builder.add_conditional_edges("model", route)
    return builder.compile(
        store=graph.store,
        cache=graph.cache,
        name=graph.name,
        interrupt_before=list(graph.interrupt_before_nodes),
        interrupt_after=list(graph.interrupt_after_nodes),
    ).with_config(graph.config)
