"""Gives each user their own attributes of the owner's middleware, plugins and context providers.

Such an object stays the same one, so its tools and closures see the user's attributes too. A turn
works on a copy of its data. What it changes is kept for that user, as long as the process lasts.
"""

import copy
import gc
import logging
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import is_dataclass
from functools import cache, lru_cache
from types import MemberDescriptorType
from typing import Any

from pydantic import BaseModel

from ..core.context import LOCAL_USER, current_turn
from ..core.owner import is_owners

logger = logging.getLogger(__name__)
DEPTH, MOST_ITEMS = 4, 100
"""The items of a larger container, such as a corpus, are not copied: that would slow each turn."""
MOST_USERS = 10_000
CONTAINERS = (dict, list, set, deque)
Values = dict[str, Any]
_holders: dict[int, object] = {}
"""By `id()`. A copy that a turn makes of one has its class, but is that turn's alone."""


def separate(kinds: tuple[type, ...], others: Iterable[object] = ()) -> None:
    """At start-up: every object of these kinds, since a tool's body may be all that knows of it."""
    found = [each for each in gc.get_objects() if issubclass(type(each), kinds)]
    for holder in (*found, *others):
        kind: Any = type(holder)
        if is_owners(kind.__module__) and kind.__getattribute__ is not _get:
            object.__setattr__(holder, "__class__", _separated(kind))
            _holders[id(holder)] = holder


def person() -> tuple[str, str | None]:
    """Whose turn this is. Where callers are not told apart, each session may be another person's."""
    turn = current_turn()
    return turn.user, turn.session_id if turn.user == LOCAL_USER else None


@contextmanager
def own_attributes(
    identities: Iterable[str] = (), clients: tuple[type, ...] = ()
) -> Iterator[None]:
    """`identities` are the framework's ids of the session, and may grow. `clients` are the
    framework's classes that look like data, and are not to be copied."""
    turn, kept = current_turn(), _kept_for(*person())
    TURN.set(copies := _Copies(kept, clients))
    try:
        yield
    finally:
        for attributes in list(copies.values()):
            attributes.keep_changes({turn.user, turn.session_id, *identities})


class _Attributes:
    """One object's, in one turn."""

    def __init__(
        self, holder: object, kept: tuple[Values, Values], clients: tuple[type, ...]
    ) -> None:
        self.holder, self._shared = holder, _shared(holder)
        self.changed, self._replaced = kept
        """The user's values, which their other turns see at once, and the shared ones before."""
        for name, value in list(self._replaced.items()):
            if self._shared.get(name) is not value:  # the owner has since set it for everyone
                self.forget(name)
        self._before, self.values = (
            {name: _copied(value, clients) for name, value in self._shared.items()}
            for _ in range(2)
        )

    def set(self, name: str, value: Any) -> None:
        self.changed[name], self._replaced[name] = value, self._shared.get(name)
        _tell_once(f"{type(self.holder).__name__}.{name}")

    def forget(self, name: str) -> None:
        self.changed.pop(name, None)
        self._replaced.pop(name, None)

    def keep_changes(self, identities: Iterable[str]) -> None:
        for name in self.values.keys() - self.changed.keys():
            now, before = self.values[name], self._before.get(name)
            if isinstance(now, dict) and isinstance(before, dict):
                _share_entries(identities, before, now, self._shared[name])
            if _differs(now, before):
                self.set(name, now)


class _Copies(dict[int, _Attributes]):
    """By each object's `id()`, from when the turn first comes to it."""

    def __init__(self, kept: dict[int, tuple[Values, Values]], clients: tuple[type, ...]) -> None:
        self._kept, self._clients = kept, clients

    def of(self, holder: object) -> _Attributes:
        if (key := id(holder)) not in self:
            kept = self._kept.setdefault(key, ({}, {}))
            self.setdefault(key, _Attributes(holder, kept, self._clients))
        return self[key]


TURN: ContextVar[_Copies | None] = ContextVar("attributes", default=None)


@lru_cache(MOST_USERS)
def _kept_for(user: str, session_id: str | None) -> dict[int, tuple[Values, Values]]:
    return {}


@cache
def _separated(kind: type) -> type:
    hooks = {"__getattribute__": _get, "__setattr__": _set, "__delattr__": _delete}
    return type(kind.__name__, (kind,), hooks | {"__module__": kind.__module__, "__slots__": ()})


def _own(holder: object) -> _Attributes | None:
    copies = TURN.get()
    return copies.of(holder) if copies is not None and id(holder) in _holders else None


def _get(holder: object, name: str) -> Any:
    if own := _own(holder):
        if name == "__dict__":
            own.values |= own.changed
            return own.values
        for values in (own.changed, own.values):
            if name in values:
                return values[name]
    return object.__getattribute__(holder, name)


def _set(holder: object, name: str, value: Any) -> None:
    in_class = getattr(type(holder), name, None)
    is_property = hasattr(in_class, "__set__") and not isinstance(in_class, MemberDescriptorType)
    if (own := _own(holder)) and not is_property:
        own.set(name, value)
    else:
        object.__setattr__(holder, name, value)


def _delete(holder: object, name: str) -> None:
    if own := _own(holder):
        own.forget(name)
        own.values.pop(name, None)
    else:
        object.__delattr__(holder, name)


def _shared(holder: object) -> Values:
    """Its class's containers, its slots and its own attributes."""
    found: Values = {}
    for kind in (each for each in type(holder).__mro__ if is_owners(each.__module__)):
        for name, value in vars(kind).items():
            if isinstance(value, (*CONTAINERS, MemberDescriptorType)) and not name.endswith("__"):
                with suppress(AttributeError):  # an empty slot
                    found[name] = object.__getattribute__(holder, name)
    with suppress(AttributeError):
        found |= object.__getattribute__(holder, "__dict__")
    return found


def _share_entries(keys: Iterable[str], before: Values, now: Values, shared: Values) -> None:
    """An entry under the user or the session is apart already, and the owner's routes may read it."""
    for key in keys:
        if key in now and (key not in before or _differs(now[key], before[key])):
            shared[key] = before[key] = now[key]
        elif key in before and key not in now:
            del before[key]
            shared.pop(key, None)


def _is_record(value: Any) -> bool:
    return isinstance(value, BaseModel) or (is_dataclass(value) and not isinstance(value, type))


def _copied(value: Any, clients: tuple[type, ...], depth: int = DEPTH) -> Any:
    """Data is copied. Clients, locks and other objects stay shared."""
    is_data = isinstance(value, CONTAINERS) or (_is_record(value) and id(value) not in _holders)
    if not (depth and is_data) or isinstance(value, clients):
        return value
    value = copy.copy(value)
    items = getattr(value, "__dict__", {}) if _is_record(value) else value
    if len(items) <= MOST_ITEMS and not isinstance(items, set):
        for key in list(items) if isinstance(items, dict) else range(len(items)):
            items[key] = _copied(items[key], clients, depth - 1)
    return value


def _differs(value: Any, other: Any) -> bool:
    with suppress(Exception):  # as an array's comparison has no truth
        return value is not other and bool(value != other)
    return True


@cache
def _tell_once(attribute: str) -> None:
    logger.warning(
        "a turn changed %s, which only that user's turns in this process will see. What all users "
        "share, such as a total limit, belongs in a global or a database",
        attribute,
    )
