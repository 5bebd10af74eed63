"""Changes a compiled graph so that it does here what it does when invoked by a script."""

import asyncio
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import Future
from functools import partial
from types import CellType, MethodType
from typing import Any
from uuid import uuid4
from weakref import WeakSet

from langchain.agents.middleware import AgentMiddleware
from langchain_core.messages import BaseMessage
from langgraph.channels import BinaryOperatorAggregate, DeltaChannel
from langgraph.channels.transcript import TranscriptChannel
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.graph import add_messages
from langgraph.prebuilt import ToolNode
from langgraph.pregel import Pregel
from langgraph.store.base import BaseStore
from langgraph.types import Send

from .. import threads
from ..inspection import walk
from . import filters, history, model_requests, private, sharing
from .scope import SCOPE, Scope
from .state import ROOT, TurnSaver, path_of

SYNC_HOOKS: dict[Any, str] = {
    AgentMiddleware.awrap_model_call: "wrap_model_call",
    AgentMiddleware.awrap_tool_call: "wrap_tool_call",
}
STEPS_FOR_A_CALL = 100
"""Each hook of each middleware is a step of the graph."""
_threaded: WeakSet[Any] = WeakSet()


def install() -> None:
    threads.follow_work()
    private.wrap(Pregel, "_defaults", _on_start)
    Pregel.channels = property(_channels, _set_channels)  # type: ignore[assignment]
    for holder, name in private.TRACE_METADATA:
        private.wrap_function(holder, name, sharing.untraced)


def _channels(graph: Any) -> Any:
    """A turn replaces some, which say how the owner's own threads are stored."""
    own = vars(graph)["channels"]
    return scope.channels.get(graph, own) if (scope := SCOPE.get()) else own


def _set_channels(graph: Any, channels: Any) -> None:
    vars(graph)["channels"] = channels


def _on_start(graph: Any, defaults: Any, config: Any, **options: Any) -> Any:
    """Every graph that runs in a turn passes here, even one that a tool has just built."""
    if not (scope := SCOPE.get()):
        if isinstance(graph.checkpointer, BaseCheckpointSaver) and threads.turn_served():
            sharing.keep_threads_apart(graph.checkpointer)
        return defaults(graph, config, **options)
    _note(scope, graph, config)
    model_requests.enter(graph)
    # A helper that is given a `thread_id` inherits nothing.
    config["configurable"] = scope.configurable | config["configurable"]
    if private.is_default_limit(limit := config["recursion_limit"]):
        config["recursion_limit"] = max(limit, STEPS_FOR_A_CALL * scope.run.model_calls.limit)
    if graph.cache is not None and not isinstance(graph.cache, sharing.UserCache):
        graph.cache = sharing.UserCache(graph.cache)
    if config["configurable"].get("checkpoint_ns"):
        # With "exit", a subgraph that has ended would run again if its node then paused.
        options["durability"] = options.get("durability") or "async"
    found = defaults(graph, config, **options)
    for saver in (each for each in found if isinstance(each, BaseCheckpointSaver)):
        if isinstance(saver, TurnSaver):
            keep_whole_values(scope.channels.setdefault(graph, dict(graph.channels)))
        else:
            sharing.keep_threads_apart(saver)
    for node in graph.nodes.values():
        if node not in _threaded:
            _thread_sync_middleware(node.bound)
            _threaded.add(node)
    return tuple(_admitted(scope, each) if each is graph.store else each for each in found)


def _note(scope: Scope, graph: Any, config: Any) -> None:
    if (namespace := config["configurable"].get("checkpoint_ns")) or not scope.started:
        scope.started[path_of(namespace or ROOT)] = graph
    if getattr(graph, "builder", None) not in scope.judged:
        scope.unforeseen |= {found.name for found in filters.of(graph)}


def _admitted(scope: Scope, store: Any) -> Any:
    scope.stores.admit(store)
    return scope.stores.apart(store, scope.context) if isinstance(store, BaseStore) else store


def keep_whole_values(channels: dict[str, Any]) -> None:
    """These two kinds rebuild their value from past checkpoints, and only the newest is kept."""
    for key, channel in channels.items():
        if isinstance(channel, DeltaChannel):
            channels[key] = BinaryOperatorAggregate(channel.typ, partial(_fold, channel.reducer))
        elif isinstance(channel, TranscriptChannel):
            reducer: Any = add_messages
            channels[key] = BinaryOperatorAggregate(list, reducer)


def _fold(reducer: Callable[[Any, list[Any]], Any], value: Any, write: Any) -> Any:
    folded = reducer(value, [write])
    for item in folded if isinstance(folded, list) else ():
        if isinstance(item, BaseMessage):  # LangGraph gives ids to a DeltaChannel's messages
            item.id = item.id or str(uuid4())
    return folded


def _thread_sync_middleware(node: Any) -> None:
    """Middleware with only a sync `wrap_` hook raises in an async run, which every turn is."""
    is_tools = isinstance(node, ToolNode)
    start = private.tool_wrappers(node)[1] if is_tools else private.functions(node)
    found: Iterator[Any] = walk(start, private.enclosed)
    for cell in (each for each in found if isinstance(each, CellType)):
        hook = next(private.enclosed(cell), None)
        if isinstance(hook, MethodType) and (name := SYNC_HOOKS.get(hook.__func__)):
            cell.cell_contents = partial(_in_thread, getattr(hook.__self__, name))


async def _in_thread(
    hook: Callable[..., Any], request: Any, handler: Callable[[Any], Coroutine[Any, Any, Any]]
) -> Any:
    loop = asyncio.get_running_loop()
    started: list[Future[Any]] = []
    ended = False

    def handle(request: Any) -> Any:
        if ended:
            raise asyncio.CancelledError
        started.append(future := asyncio.run_coroutine_threadsafe(handler(request), loop))
        return future.result()

    try:
        return await asyncio.to_thread(hook, request, handle)
    finally:
        ended = True
        for future in started:
            future.cancel()


def with_tool_node(graph: Any) -> Any:
    """`create_agent` leaves the node out if it has no tools, but the server may add some."""
    builder = graph.builder
    if not private.model_step(graph) or "tools" in graph.nodes:
        return graph
    if "tools" not in builder.nodes:
        builder.compiled = False
        _add_tool_node(builder)
    return builder.compile(
        store=graph.store,
        cache=graph.cache,
        name=graph.name,
        interrupt_before=graph.interrupt_before_nodes,
        interrupt_after=graph.interrupt_after_nodes,
    ).with_config(graph.config)


def _add_tool_node(builder: Any) -> None:
    first, last = (
        next((name for name in builder.nodes if name.endswith(hook)), "model")
        for hook in (".before_model", ".after_model")
    )
    onward = [end for start, end in builder.edges if start == last]
    builder.edges -= {(last, end) for end in onward}
    branches = list(builder.branches.pop(last, {}).values())

    def route(state: dict[str, Any]) -> Any:
        calls = [] if state.get("jump_to") else history.open_calls(state["messages"])
        sends = [Send("tools", [call]) for call in calls]
        return sends or onward or branches[0].path.invoke(state)

    builder.add_node("tools", ToolNode([])).add_edge("tools", first)
    builder.add_conditional_edges(last, route)
