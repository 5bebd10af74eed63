"""Reads and writes a context object and the objects in it, whatever their classes."""

import copy
import dataclasses
import sys
from collections import deque
from collections.abc import Iterator, Mapping, MutableMapping
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum
from types import SimpleNamespace
from typing import Any, get_args, get_origin, get_type_hints

from pydantic import BaseModel, SecretBytes, SecretStr
from pydantic_core import to_jsonable_python

from ...core.context import TurnContext
from ...core.owner import is_owners
from ..inspection import walk

COLLECTIONS = (list, tuple, set, frozenset, deque)
ABSENT: Any = ...


@dataclass
class Fields:
    kind: type
    of: dict[str, Any]


@dataclass(eq=False)
class Opaque:
    """A client, a lock or a global: it counts as changed only if it is replaced."""

    value: Any

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Opaque) and other.value is self.value


def picture(value: Any, foreign: set[int], above: tuple[int, ...] = ()) -> Any:
    """What it holds at this moment: JSON values, `Fields` and `Opaque`."""
    if value is None or type(value) in (str, int, bool):
        return value
    inside = (*above, id(value))
    if id(value) in above or id(value) in foreign:
        return Opaque(value)
    if (found := fields_of(value)) is not None:
        return Fields(type(value), {n: picture(v, foreign, inside) for n, v in found.items()})
    if isinstance(value, (dict, *COLLECTIONS)):
        items = [*value.items()] if isinstance(value, dict) else value
        seen = [picture(item, foreign, inside) for item in items]
        return sorted(seen, key=repr) if isinstance(value, set | frozenset) else seen
    # Reading an iterator would use it up.
    if not (isinstance(value, Iterator | SecretStr | SecretBytes) or _is_machinery(value)):
        with suppress(TypeError, ValueError):
            return to_jsonable_python(value, inf_nan_mode="strings", bytes_mode="hex")
    return Opaque(value)


def fields_of(value: Any) -> dict[str, Any] | None:
    """None unless it is data with named parts."""
    if isinstance(value, MutableMapping):
        is_data = isinstance(value, dict) or is_owners(type(value).__module__)
        return dict(value) if is_data and all(type(key) is str for key in value) else None
    if isinstance(value, (type, Enum, str, int, float, *COLLECTIONS)) or _is_machinery(value):
        return None
    if isinstance(value, BaseModel):
        return vars(value) | (value.model_extra or {}) | (value.__pydantic_private__ or {})
    is_data = dataclasses.is_dataclass(value) or isinstance(value, SimpleNamespace)
    if not is_data and not is_owners(type(value).__module__):
        return None
    state: Any = object.__getstate__(value)
    parts = state if isinstance(state, tuple) else [state]  # those in slots come second
    return {name: item for part in parts for name, item in (part or {}).items()}


def put(holder: Any, name: str, value: Any) -> None:
    if isinstance(holder, MutableMapping):
        if value is ABSENT:
            holder.pop(name, None)
        else:
            holder[name] = value
    elif value is ABSENT:
        with suppress(AttributeError):
            delattr(holder, name)
    elif isinstance(holder, BaseModel) and name not in type(holder).model_fields:
        setattr(holder, name, value)
    else:
        object.__setattr__(holder, name, value)


def annotation(holder: Any, declared: Any, name: str) -> Any:
    """Of one field, given that of its holder."""
    kinds = [declared, *get_args(declared)] if isinstance(holder, Mapping) else [type(holder)]
    for kind in kinds:
        if isinstance(origin := get_origin(kind), type) and issubclass(origin, Mapping):
            return get_args(kind)[1] if len(get_args(kind)) == 2 else Any
        if isinstance(holder, BaseModel) and (field := kind.model_fields.get(name)):
            return field.annotation
        # One by one, since another field's may name a class that was never imported.
        for base in getattr(kind, "__mro__", ()):
            if hint := getattr(base, "__annotations__", {}).get(name):
                alone = SimpleNamespace(__annotations__={name: hint})
                with suppress(NameError, KeyError, TypeError):
                    return get_type_hints(alone, vars(sys.modules[base.__module__]))[name]
    return Any


def owners_globals() -> set[int]:
    """The ids of those that have parts. The owner means all sessions to share them."""
    modules = [module for name, module in [*sys.modules.items()] if is_owners(name)]
    values = (value for module in modules for value in [*vars(module).values()])
    return {id(v) for v in values if isinstance(v, dict | list | set) or fields_of(v)}


def parts(value: Any) -> list[Any]:
    if (found := fields_of(value)) is not None:
        return list(found.values())
    if isinstance(value, dict):
        return list(value.values())
    return list(value) if isinstance(value, COLLECTIONS) else []


def copy_of(value: Any, foreign: set[int]) -> Any:
    """A copy of its data, with the same clients, locks and globals."""
    same: dict[int, Any] = {}

    def inside(each: Any) -> list[Any]:
        is_data = isinstance(each, (dict, *COLLECTIONS)) or fields_of(each) is not None
        if is_data and (each is value or id(each) not in foreign):
            return parts(each)
        same[id(each)] = each
        return []

    list(walk(value, inside))
    return copy.deepcopy(value, same)


def _is_machinery(value: Any) -> bool:
    kind = type(value)
    is_run_with = kind.__module__.startswith("agents.") and not isinstance(value, BaseModel)
    return is_run_with or isinstance(value, TurnContext) or hasattr(kind, "add_items")
