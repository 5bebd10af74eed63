"""Magentic-One's default limit ends a job in silence, so the server's limit takes its place."""

from functools import wraps
from typing import Any


def note_default_limit(kind: Any) -> None:
    """Only the call can tell a limit that the owner chose from the default."""
    init = kind.__init__

    @wraps(init)
    def construct(team: Any, *arguments: Any, **options: Any) -> None:
        init(team, *arguments, **options)
        team.has_default_limit = "max_turns" not in options

    kind.__init__ = construct


def lift_default_limit(node: Any) -> None:
    if vars(node).get("has_default_limit"):
        node._max_turns = None
