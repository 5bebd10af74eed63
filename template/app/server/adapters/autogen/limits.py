"""Magentic-One's default limit ends a job in silence, so the server's limit takes its place."""

from typing import Any

from autogen_agentchat.teams import MagenticOneGroupChat

from .agents import is_a


def lift_default_limit(node: Any) -> None:
    chosen = vars(node).get("chosen_options")
    if chosen is not None and is_a(node, MagenticOneGroupChat) and "max_turns" not in chosen:
        node._max_turns = None
