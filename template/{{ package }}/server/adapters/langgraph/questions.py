"""A chat that loops on `interrupt()` has no end for its held reply to wait for."""

import json
from collections.abc import Collection
from functools import partial
from typing import Any

from langgraph.graph import END
from langgraph.pregel import Pregel

from ...core.errors import ApiError
from ..inspection import walk
from .scope import Scope
from .state import TurnSaver, path_of

NEVER_ENDS = (
    "The turn was not saved: the graph's nodes may still change its reply, which therefore waits "
    "for the graph to end, and no edge from here leads to END. Let it end where it waits for the "
    "user's next message, or put the reply in interrupt()'s value. If no node filters the reply, "
    "set AGENT_STREAM_TEXT=live."
)


def is_reply_whole(scope: Scope, saver: TurnSaver, questions: Collection[Any]) -> bool:
    """True if the graph never ends, and each node ahead has had its turn. Raises if one has not."""
    said = [text.strip() for text in scope.run.reply.messages().values() if text.strip()]
    if not (questions and said) or json.dumps(said[-1])[1:-1] in json.dumps(list(questions)):
        return False
    is_endless = False
    for path in map(path_of, saver.paused()):
        if builder := getattr(scope.started.get(path), "builder", None):
            onward, entered = partial(_successors, builder), scope.entered[path]
            for ahead in (set(walk(node, onward)) for node in entered):
                if END not in ahead and not ahead <= entered:
                    raise ApiError("turn_failed", NEVER_ENDS)
                is_endless |= END not in ahead
    return is_endless


def _successors(builder: Any, node: str) -> set[str]:
    if not (spec := builder.nodes.get(node)):
        return {END}  # or one of the graph above
    found = {end for start, end in builder.edges if start == node}
    found |= {end for starts, end in builder.waiting_edges if node in starts}
    for branch in builder.branches.get(node, {}).values():
        found |= set(branch.ends.values() if branch.ends else [END])
    if not found and isinstance(spec.runnable, Pregel):
        return {END}  # an agent need not hand over
    return found.union(spec.ends or ()) or {END}
