"""A chat that loops on `interrupt()` may not end for a long time, so its held reply cannot wait.

It goes out at the pause if every node that may filter it has had its turn.
"""

import json
from collections.abc import Collection
from functools import partial
from typing import Any

from langgraph.graph import END
from langgraph.pregel import Pregel

from ...core.errors import ApiError
from ..inspection import walk
from . import filters, graphs
from .scope import Scope
from .state import TurnSaver, path_of

NEVER_SHOWN = (
    "The turn was not saved: the graph loops on interrupt(), and a node that has not run may still "
    "change its reply, which therefore cannot be shown. Let the graph end where it waits for the "
    "user's next message, or put the reply in interrupt()'s value. If no node filters the reply, "
    "set AGENT_STREAM_TEXT=live."
)


def is_reply_whole(scope: Scope, saver: TurnSaver, questions: Collection[Any]) -> bool:
    """Raises if the user would go on answering a chat that shows nothing."""
    said = [text.strip() for text in scope.run.reply.messages().values() if text.strip()]
    if not (questions and said) or json.dumps(said[-1])[1:-1] in json.dumps(list(questions)):
        return False
    is_endless = loops = has_come_round = has_more = False
    for namespace in saver.paused():
        if not (builder := getattr(scope.started.get(path := path_of(namespace)), "builder", None)):
            has_more = True
            continue
        to_run = {name for name in builder.nodes if _may_filter(builder, name)}
        to_run -= scope.entered[path]
        for ahead in (_ahead(builder, node, [END]) for node in scope.entered[path]):
            if END not in ahead and ahead & to_run:
                raise ApiError("turn_failed", NEVER_SHOWN)
            is_endless |= END not in ahead
        has_come_round |= (is_back := saver.has_come_round(namespace))
        for node in saver.graphs[namespace].next_nodes if namespace in saver.graphs else ():
            loops |= (is_declared := node in _ahead(builder, node, builder.nodes)) or is_back
            has_more |= is_back and not is_declared and bool(to_run)  # a Command may go anywhere
        has_more |= any(_ahead(builder, n, builder.nodes) & to_run for n in scope.entered[path])
    if has_come_round and has_more and not is_endless and len(said) > 1:
        raise ApiError("turn_failed", NEVER_SHOWN)
    return is_endless or (loops and not has_more)


def _may_filter(builder: Any, node: str) -> bool:
    runnable = builder.nodes[node].runnable
    if isinstance(runnable, Pregel):
        is_filtered = any(any(filters.of(each)) for each in graphs.as_nodes(runnable))
    else:
        is_filtered = filters.is_code(runnable)
    return is_filtered or bool(builder.branches.get(node))


def _ahead(builder: Any, node: str, unnamed: Collection[str]) -> set[str]:
    """`unnamed` is where a conditional edge is taken to lead if it does not say."""
    onward = partial(_successors, builder, unnamed)
    return {each for first in onward(node) for each in walk(first, onward)}


def _successors(builder: Any, unnamed: Collection[str], node: str) -> set[str]:
    if not (spec := builder.nodes.get(node)):
        return {END}  # or one of the graph above
    found = {end for start, end in builder.edges if start == node}
    found |= {end for starts, end in builder.waiting_edges if node in starts}
    for branch in builder.branches.get(node, {}).values():
        found |= set(branch.ends.values() if branch.ends else unnamed)
    if not found and isinstance(spec.runnable, Pregel):
        return {END}  # an agent need not hand over
    return found.union(spec.ends or ()) or {END}
