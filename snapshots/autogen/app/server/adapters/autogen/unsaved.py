"""Tells the owner of an agent that remembers in its attributes and has no `save_state`.

They are not saved for it, since an agent that is built for each turn may count on starting afresh.
"""

import logging
from collections import deque
from functools import cache
from typing import Any

from autogen_agentchat.teams import BaseGroupChat

from .agents import SCALARS, Node, has_own_state, is_a, is_custom

logger = logging.getLogger(__name__)


def outline(node: Node) -> dict[str, Any]:
    """Its plain values, and the sizes of its containers."""
    if not is_custom(node) or has_own_state(node) or is_a(node, BaseGroupChat):
        return {}
    return {
        name: value if type(value) in SCALARS else len(value)
        for name, value in vars(node).items()
        if type(value) in SCALARS or isinstance(value, list | dict | set | deque)
    }


def name_changes(node: Node, before: dict[str, Any]) -> None:
    for name, _ in outline(node).items() - before.items():
        _tell_once(f"{type(node).__name__}.{name}")


@cache
def _tell_once(attribute: str) -> None:
    logger.warning(
        "a turn changed %s, which the next turn will not have. To keep it in the session, give the "
        "agent a save_state and a load_state",
        attribute,
    )
