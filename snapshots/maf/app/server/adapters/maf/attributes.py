"""Gives each turn its own attributes of the owner's context providers, which all users share.

The provider stays the same object, so its tools and closures see the turn's attributes too.
"""

import copy
import logging
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import is_dataclass
from functools import cache
from typing import Any

from agent_framework import ContextProvider
from pydantic import BaseModel

from ...core.owner import is_owners
from .scope import SCOPE, Scope

logger = logging.getLogger(__name__)
DEPTH, MOST_ITEMS = 4, 100
"""The items of a larger container, such as a corpus, are not copied: that would slow each turn."""


def separate(providers: list[ContextProvider]) -> list[ContextProvider]:
    """At start-up. Returns the owner's."""
    own = {id(each): each for each in providers if is_owners(type(each).__module__)}
    for provider in own.values():
        kind: Any = type(provider)
        if kind.__getattribute__ is not _get:
            body = {"__getattribute__": _get, "__setattr__": _set, "__delattr__": _delete}
            provider.__class__ = type(
                kind.__name__, (kind,), body | {"__module__": kind.__module__}
            )
    return list(own.values())


@contextmanager
def own_attributes(scope: Scope, providers: list[ContextProvider]) -> Iterator[None]:
    """What a dictionary has under one of the turn's identities is its user's, and outlasts it."""
    shared = {id(each): (each, vars(each)) for each in providers}
    before = {}
    for key, (_, attributes) in shared.items():
        before[key] = {name: _copied(value) for name, value in attributes.items()}
        scope.attributes[key] = {name: _copied(value) for name, value in attributes.items()}
    try:
        yield
    finally:
        for key, (provider, attributes) in shared.items():
            for name, value in scope.attributes[key].items():
                was: Any = before[key].get(name)
                if all(isinstance(each, dict) for each in (was, value, attributes.get(name))):
                    _keep(scope.identities, was, value, attributes[name])
                if _differs(value, was):
                    _warn_once(f"{type(provider).__name__}.{name}")


def _keep(
    keys: set[str], before: dict[Any, Any], now: dict[Any, Any], shared: dict[Any, Any]
) -> None:
    for key in keys:
        if key in now and (key not in before or _differs(now[key], before[key])):
            shared[key] = before[key] = now[key]
        elif key in before and key not in now:
            del before[key]
            shared.pop(key, None)


def _attributes(provider: object) -> dict[str, Any]:
    own = scope.attributes.get(id(provider)) if (scope := SCOPE.get()) else None
    return object.__getattribute__(provider, "__dict__") if own is None else own


def _get(provider: object, name: str) -> Any:
    own = _attributes(provider)
    if name == "__dict__":
        return own
    return own[name] if name in own else object.__getattribute__(provider, name)


def _set(provider: object, name: str, value: Any) -> None:
    if hasattr(getattr(type(provider), name, None), "__set__"):
        object.__setattr__(provider, name, value)
    else:
        _attributes(provider)[name] = value


def _delete(provider: object, name: str) -> None:
    if _attributes(provider).pop(name, _delete) is _delete:
        object.__delattr__(provider, name)


def _copied(value: Any, depth: int = DEPTH) -> Any:
    """Data is copied. Clients, locks and other objects stay shared."""
    is_record = isinstance(value, BaseModel) or is_dataclass(value)
    is_data = isinstance(value, dict | list | set | deque) or is_record
    if not (depth and is_data) or isinstance(value, type):
        return value
    value = copy.copy(value)
    items = getattr(value, "__dict__", {}) if is_record else value
    if len(items) <= MOST_ITEMS and not isinstance(items, set):
        for key in list(items) if isinstance(items, dict) else range(len(items)):
            items[key] = _copied(items[key], depth - 1)
    return value


def _differs(value: Any, other: Any) -> bool:
    with suppress(Exception):  # as an array's comparison has no truth
        return value is not other and bool(value != other)
    return True


@cache
def _warn_once(attribute: str) -> None:
    logger.warning(
        "a turn changed %s, which no other turn will see. Keep a session's values in the "
        "provider's `state`, a user's in current_turn().memory, and make clients at start-up",
        attribute,
    )
