"""Turns a graph's state into JSON values and back, with the types that it had."""

import sys
from base64 import b64decode, b64encode
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import MISSING, fields, is_dataclass
from enum import Enum
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    HumanMessage,
    SystemMessage,
    ToolMessage,
)
from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.checkpoint.serde.event_hooks import register_serde_event_listener
from langgraph.types import Send
from pydantic import BaseModel

from ...core.owner import is_owners_file
from ..inspection import walk

MESSAGE_TYPES: dict[str, type[BaseMessage]] = {
    "human": HumanMessage,
    "ai": AIMessage,
    "tool": ToolMessage,
    "system": SystemMessage,
}
SCALARS = {type(None), str, int, float, bool}
OFTEN_EMPTY = {"additional_kwargs", "response_metadata", "tool_calls", "invalid_tool_calls"}
COLLECTIONS: dict[str, Any] = {kind.__name__: kind for kind in (tuple, set, frozenset)}
MAPPINGS: dict[str, Any] = {kind.__name__: kind for kind in (dict, OrderedDict, Counter)}
FACTORIES: dict[str, Any] = {kind.__name__: kind for kind in (list, dict, set, int, float, str)}
OBJECTS = b"\xc7\xc8\xc9\xd4\xd5\xd6\xd7\xd8"
"""The bytes with which msgpack begins a value that is of no plain type."""
_CHANGED: ContextVar[set[str]] = ContextVar("langgraph_changed")


@contextmanager
def changed_classes() -> Iterator[set[str]]:
    """Those whose values are unpacked as plain data, since they are gone or no longer fit."""
    changed: set[str] = set()
    token = _CHANGED.set(changed)
    try:
        yield changed
    finally:
        _CHANGED.reset(token)


def _note_change(name: str) -> None:
    _CHANGED.get(set()).add(name)


register_serde_event_listener(lambda event: _note_change(f"{event['module']}.{event['name']}"))


class Packer:
    """Plain values and messages stay readable. The rest takes LangGraph's own encoding, unless
    that would bring it back as something else."""

    def __init__(self, serde: SerializerProtocol) -> None:
        self.serde = serde

    def pack(self, value: Any) -> Any:
        kind = type(value)
        if kind in SCALARS:
            return value
        if kind is list:
            return [self.pack(item) for item in value]
        if kind is dict and all(type(key) is str and key[:1] != "$" for key in value):
            return {k: v if type(v) in SCALARS else self.pack(v) for k, v in value.items()}
        if kind in MESSAGE_TYPES.values():
            given = {
                name: item
                for name, item in (vars(value) | (value.model_extra or {})).items()
                if item is not None and (item or name not in OFTEN_EMPTY)
            }
            return {"$message": given.pop("type"), **self.pack(given)}
        return self._collection(value) or self._object(value)

    def unpack(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self.unpack(item) for item in value]
        if not isinstance(value, dict):
            return value
        if "$encoding" in value:
            data = b64decode(value["data"])
            loaded = self.serde.loads_typed((value["$encoding"], data))
            if value["$encoding"] == "msgpack" and data[0] in OBJECTS and type(loaded) is dict:
                _note_change(f"a class with the fields {list(loaded)}")
            return loaded
        given = {k: v if type(v) in SCALARS else self.unpack(v) for k, v in value.items()}
        if "$message" in given:
            return MESSAGE_TYPES[given.pop("$message")](**given)
        match given:
            case {"$collection": name, "items": items}:
                return COLLECTIONS[name](items)
            case {"$mapping": name, "items": items}:
                return MAPPINGS[name](dict(items))
            case {"$defaultdict": name, "items": items}:
                return defaultdict(FACTORIES[name], items)
            case {"$send": node, "arg": arg}:
                return Send(node, arg)
            case {"$class": [module, name], "fields": known}:
                return _rebuilt(module, name, known)
        return given

    def _collection(self, value: Any) -> dict[str, Any] | None:
        kind = type(value)
        if kind in COLLECTIONS.values():
            return {"$collection": kind.__name__, "items": self.pack(list(value))}
        if kind in MAPPINGS.values():
            tag = {"$mapping": kind.__name__}
        elif kind is defaultdict and value.default_factory in FACTORIES.values():
            tag = {"$defaultdict": value.default_factory.__name__}
        else:
            return None
        return tag | {"items": self.pack([list(item) for item in value.items()])}

    def _object(self, value: Any) -> dict[str, Any]:
        kind = type(value)
        if kind is Send and value.timeout is None:
            return {"$send": value.node, "arg": self.pack(value.arg)}
        if (known := _fields(value)) is not None and not self._survives(value):
            with suppress(TypeError):  # a field that is not meant to be stored, such as a client
                return {"$class": [kind.__module__, kind.__qualname__], "fields": self.pack(known)}
        encoding, data = self.serde.dumps_typed(value)
        return {"$encoding": encoding, "data": b64encode(data).decode()}

    def _survives(self, value: Any) -> bool:
        with suppress(Exception):  # the owner's `==` may raise anything
            back = self.serde.loads_typed(self.serde.dumps_typed(value))
            return type(back) is type(value) and bool(back == value)
        return False


def _fields(value: Any) -> dict[str, Any] | None:
    if isinstance(value, Enum):
        return {"value": value.value}
    if isinstance(value, BaseModel):
        return vars(value) | (value.model_extra or {})
    if is_dataclass(value):
        declared = {field.name: getattr(value, field.name) for field in fields(value)}
        return declared | getattr(value, "__dict__", {})
    return getattr(value, "_asdict", lambda: None)() if isinstance(value, tuple) else None


def _rebuilt(module: str, name: str, known: dict[str, Any]) -> Any:
    """With no call of a constructor, since it is stored data that names the class."""
    try:
        kind = _class(module, name)
        if issubclass(kind, Enum):
            return kind(known["value"])
        if issubclass(kind, BaseModel):
            return kind.model_construct(**known)
        if issubclass(kind, tuple):
            named: Any = kind
            return named._make((named._field_defaults | known)[each] for each in named._fields)
        made: Any = object.__new__(kind)
        for field in fields(made):
            default = field.default if field.default_factory is MISSING else field.default_factory()
            if (value := known.get(field.name, default)) is not MISSING:
                object.__setattr__(made, field.name, value)
        getattr(made, "__dict__", {}).update(known)
        return made
    except (LookupError, TypeError, ValueError, AttributeError, ImportError):
        _note_change(f"{module}.{name}")
        return known


@cache
def _class(module: str, name: str) -> Any:
    """Among all that exist, since one that is defined in a function has no path."""
    package = None if module in sys.modules else find_spec(module.partition(".")[0])
    if package and is_owners_file(package.origin):
        import_module(module)
    every: Any = walk(object, type.__subclasses__)
    return [kind for kind in every if (kind.__module__, kind.__qualname__) == (module, name)][-1]
