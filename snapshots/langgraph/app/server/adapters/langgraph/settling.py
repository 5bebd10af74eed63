"""Ends a pause whose resume failed: its calls get their results, and nothing of it runs."""

import logging
from collections.abc import Iterable, Iterator
from typing import Any
from uuid import uuid4

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langgraph.channels import BinaryOperatorAggregate
from langgraph.graph import add_messages
from langgraph.pregel import Pregel

from ...core.events import ToolCall
from ..contract import Run
from ..tool_calls import as_call, recap
from . import history, private, rewiring
from .scope import Scope
from .state import ROOT, TRIGGERS, TurnSaver, path_of

logger = logging.getLogger(__name__)
NO_RESULT = "Error: the turn ended before this call had a result."
Values = dict[str, Any]


def with_stored(scope: Scope, saver: TurnSaver, state: Values) -> Values:
    """The paused state, with what this turn's tools have stored as writes yet to be applied."""
    for place, writes in list(scope.stored.items()):
        name, _, task = place.rpartition("|")
        if name in state["graphs"]:
            state["graphs"][name]["writes"] += saver.pack([[task, *write] for write in writes])
    return state


def settle(run: Run, saver: TurnSaver, root: Any) -> None:
    graphs = {ROOT: root, **dict(root.get_subgraphs(recurse=True))}
    ran = {call.id: (call, result) for call, result in run.settled}
    approved: dict[str, tuple[ToolCall, str]] = {}
    for name in sorted(saver.graphs, key=len, reverse=True):  # each before its parent
        saved = saver.graphs[name]
        if name and ":" not in name and not saved.writes:
            continue  # a subgraph that keeps its state, and took no part
        values, graph = saved.checkpoint["channel_values"], graphs.get(path_of(name))
        _write(values, graph, (write[1:] for write in saved.writes))
        saved.writes.clear()
        for key in list(values):
            if key.startswith(TRIGGERS):
                del values[key]
            elif key.endswith("messages") and isinstance(values[key], list):
                values[key] = _answered(values[key], ran)
        for call, result in _results(history.messages_of(values)):
            if f"{call.tool} {call.id}" in run.tool_calls.spent:
                approved[call.id] = call, result
        if name and (parent := saver.graphs.get(above := name.rpartition("|")[0])):
            outer = parent.checkpoint["channel_values"]
            _hand_up_messages(values, outer)
            _hand_up_keys(values, graph, outer, graphs.get(path_of(above)))
        if ":" in name:
            del saver.graphs[name]
    messages = history.messages_of(saver.values)
    placed = {call.id for call, _ in _results(messages)}
    if unplaced := [pair for name, pair in (approved | ran).items() if name not in placed]:
        messages.append(AIMessage(recap(unplaced), id=uuid4().hex))


def _write(values: Values, graph: Any, writes: Iterable[Any]) -> None:
    """Through the graph's reducers. If the graph is not known, only its messages matter."""
    reducer: Any = add_messages
    channels = graph.channels if graph else {"messages": BinaryOperatorAggregate(list, reducer)}
    rewiring.keep_whole_values(channels)
    for key, value in writes:
        if key in channels and not key.startswith(TRIGGERS):
            try:
                channel = channels[key].from_checkpoint(values.get(key, private.MISSING))
                channel.update([value])
                if (written := channel.checkpoint()) is not private.MISSING:
                    values[key] = written
            except Exception:  # the graph has changed since the pause
                logger.warning("the key %s did not take a paused turn's write", key, exc_info=True)


def _answered(items: list[Any], ran: dict[str, tuple[ToolCall, str]]) -> list[Any]:
    """With a result after each call of the last exchange."""
    messages = list(items)
    for index in reversed(range(history.exchange_start(messages), len(messages))):
        if not isinstance(message := messages[index], AIMessage):
            continue
        end = index + 1
        while end < len(messages) and isinstance(messages[end], ToolMessage):
            end += 1
        done = {m.tool_call_id for m in messages[index:] if isinstance(m, ToolMessage)}
        for made in reversed([call for call in message.tool_calls if call["id"] not in done]):
            asked = as_call(made["id"], made["name"], made["args"])
            call, result = ran.get(asked.id, (asked, NO_RESULT))
            if call.arguments != asked.arguments:
                history.set_arguments(message, call.id, call.arguments)
            told = ToolMessage(result, name=call.tool, tool_call_id=call.id, id=uuid4().hex)
            messages.insert(end, told)
    return messages


def _results(messages: list[Any]) -> Iterator[tuple[ToolCall, str]]:
    calls: dict[str | None, ToolCall] = {}
    for message in messages[history.exchange_start(messages) :]:
        if isinstance(message, AIMessage):
            calls |= {c["id"]: as_call(c["id"], c["name"], c["args"]) for c in message.tool_calls}
        elif isinstance(message, ToolMessage) and message.tool_call_id in calls:
            yield calls[message.tool_call_id], str(message.text)


def _hand_up_messages(inner: Values, outer: Values) -> None:
    """A subgraph that was given the conversation adds to it. A helper in a tool does not."""
    own, theirs = history.messages_of(inner), history.messages_of(outer)
    own = [m for m in own[history.exchange_start(own) :] if isinstance(m, BaseMessage)]
    known = {getattr(message, "id", None) for message in theirs} - {None}
    if own and own[0].id in known and not history.open_calls(theirs):
        outer["messages"] = [*theirs, *(m for m in own if m.id not in known and m not in theirs)]


def _hand_up_keys(inner: Values, graph: Any, outer: Values, parent: Any) -> None:
    """As when a subgraph that is itself a node has ended."""
    nodes = parent.nodes.values() if isinstance(parent, Pregel) else ()
    if any(node.bound is graph for node in nodes):
        keys = [key for key in graph.output_channels if key in inner and key != "messages"]
        _write(outer, parent, [(key, inner[key]) for key in keys])
