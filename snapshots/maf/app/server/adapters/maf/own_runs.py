"""In another application's process, its own runs of an agent keep the providers that it gave."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from agent_framework import BaseAgent, FileAccessProvider, FileMemoryProvider

from ...core import process
from .scope import SCOPE

SERVED, OWN = "context_providers", "_own_context_providers"
_PREPARING = ContextVar("preparing", default=False)


@contextmanager
def preparing() -> Iterator[None]:
    """Agents show the providers that they have in turns."""
    token = _PREPARING.set(True)
    try:
        yield
    finally:
        _PREPARING.reset(token)


def set_providers_aside(agent: BaseAgent) -> None:
    """Turns get a list of their own, with copies of the providers that start-up changes."""
    if process.is_borrowed() or OWN in vars(agent):
        return
    setattr(BaseAgent, SERVED, property(_get, _set))
    own = vars(agent)[OWN] = vars(agent)[SERVED]
    changed = FileAccessProvider | FileMemoryProvider
    vars(agent)[SERVED] = [copy.copy(each) if isinstance(each, changed) else each for each in own]


def _name(agent: BaseAgent) -> str:
    return SERVED if SCOPE.get() or _PREPARING.get() or OWN not in vars(agent) else OWN


def _get(agent: BaseAgent) -> Any:
    return vars(agent)[_name(agent)]


def _set(agent: BaseAgent, providers: Any) -> None:
    vars(agent)[_name(agent)] = providers
