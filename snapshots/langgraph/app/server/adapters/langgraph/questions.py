"""At a node's own question: whether the reply so far must wait for a filter that is yet to run."""

import json
from collections.abc import Collection, Iterator
from typing import Any

from langgraph.graph import END

from ..inspection import walk
from . import filters, private
from .scope import Scope
from .state import TurnSaver, path_of

NEXT = "branch:to:"


def is_filter_ahead(scope: Scope, saver: TurnSaver, questions: Collection[Any]) -> bool:
    paused = sorted(saver.paused(), key=len, reverse=True)  # each before the graph that holds it
    graphs = {
        name: scope.started[path] for name in paused if (path := path_of(name)) in scope.started
    }
    asking = {name: scope.asking[path_of(name)] for name in graphs}
    agents = [name for name, graph in graphs.items() if private.model_step(graph)]
    if any(_is_hook_ahead(graphs[name], asking[name]) for name in agents):
        return True
    if not any(questions):  # a breakpoint, or a blank question: the reply is all there is to answer
        return False
    asked = json.dumps(list(questions))
    said = [text.strip() for text in scope.run.reply.messages().values() if text.strip()]
    is_quoted = bool(said) and json.dumps(said[-1])[1:-1] in asked
    for name, graph in graphs.items():
        if name in agents or not hasattr(graph, "builder"):
            continue
        builder, waiting = graph.builder, asking[name]
        ahead = {node for start in waiting for node in _after(builder, start)}
        if ahead & (waiting | scope.ran[path_of(name)]):
            return False  # a conversation, which no reply may outwait
        writes = (channel for _, channel, _ in saver.graphs[name].writes)
        beside = {channel.removeprefix(NEXT) for channel in writes if channel.startswith(NEXT)}
        for node in filters.nodes_of(builder):
            # If the answer can steer round the node, this is a review, which needs its text.
            is_sure = any(END not in _after(builder, start, avoiding=node) for start in waiting)
            if node in beside or (node in ahead and (is_sure or is_quoted)):
                return True
    return False


def _after(builder: Any, start: str, avoiding: str | None = None) -> set[str]:
    """The nodes that may run after this one."""

    def onward(node: str) -> Iterator[str]:
        return (each for each in _successors(builder, node) if each != avoiding)

    return {node for first in onward(start) for node in walk(first, onward)}


def _successors(builder: Any, node: str) -> set[str]:
    if node not in builder.nodes:
        return set()
    found = {end for start, end in builder.edges if start == node}
    found |= {end for starts, end in builder.waiting_edges if node in starts}
    found |= set(builder.nodes[node].ends or ())
    for branch in builder.branches.get(node, {}).values():
        found |= set(branch.ends.values() if branch.ends else [*builder.nodes, END])
    return found or {END}


def _is_hook_ahead(agent: Any, asking: Collection[str]) -> bool:
    # The nodes are in the order of the middleware, and `after_` hooks run from its end.
    before = [name for name in agent.nodes if name.endswith(".before_model")]
    after, last = (
        [name for name in reversed(agent.nodes) if name.endswith(hook)]
        for hook in (".after_model", ".after_agent")
    )
    ahead = last
    for order in before + last, after + last:
        if places := [place for place, name in enumerate(order) if name in asking]:
            ahead = order[places[0] + 1 :]
    return any(filters.is_hook_a_filter(agent.nodes[name]) for name in ahead)
