"""Python's values and exceptions as JSON, and back with their types."""

import base64
import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import is_dataclass
from functools import lru_cache
from operator import attrgetter
from typing import Any

from pydantic import BaseModel, TypeAdapter

from ...adapters.tool_errors import is_correction

OPAQUE = "$opaque"
"""Stands for a value that would not come back the same. It still tells when that changes."""
SCALARS = {type(None), str, int, float, bool}
COLLECTIONS = {tuple, set, frozenset}
MAX_DEPTH = 100


def pack(value: Any, outers: tuple[int, ...] = ()) -> Any:
    """A copy. Another thread may be changing the value. `outers` are the ids of what holds it."""
    kind = type(value)
    if kind in SCALARS:
        return value
    if len(outers) < MAX_DEPTH and id(value) not in outers:
        outers = (*outers, id(value))
        if kind is list:
            return [v if type(v) in SCALARS else pack(v, outers) for v in [*value]]
        if kind is dict and all(type(key) is str and key[:1] != "$" for key in [*value]):
            return {k: pack(v, outers) for k, v in value.copy().items()}
        with suppress(Exception):  # of the owner's validators, serializers or `==`
            return {"$class": _name(kind), "of": _contents(value, outers)}
    with suppress(Exception):  # of the owner's `__repr__`
        if isinstance(value, BaseModel) or is_dataclass(value):
            return {OPAQUE: zlib.crc32(ascii(value).encode())}
    return {OPAQUE: id(value)}


def unpack(packed: Any) -> Any:
    """Raises if it is opaque, or its class is gone or has changed."""
    if isinstance(packed, list):
        return [unpack(item) for item in packed]
    if not isinstance(packed, dict):
        return packed
    if OPAQUE in packed:
        raise LookupError("it was not stored")
    if "$class" not in packed:
        return {key: unpack(item) for key, item in packed.items()}
    kind, contents = _class(packed["$class"]), unpack(packed["of"])
    if kind is bytes:
        return base64.b64decode(contents)
    if kind is dict or kind in COLLECTIONS:
        return kind(contents)
    return kind.from_dict(contents) if _exports(kind) else _adapter(kind).validate_json(contents)


def is_whole(packed: Any) -> bool:
    if isinstance(packed, dict):
        return OPAQUE not in packed and all(map(is_whole, packed.values()))
    return not isinstance(packed, list) or all(map(is_whole, packed))


def with_shown(value: Any, show: Callable[[Any], Any]) -> list[Any]:
    """For a result that the framework will pass through `show`, for the model."""
    if (packed := pack(value)) == (shown := show(value)) or not is_whole(packed):
        return [shown]
    return [value, shown]


def as_shown(kept: list[Any], show: Callable[[Any], Any]) -> Any:
    """The value, unless the model would now get other text: a set has its own order each time."""
    return kept[0] if show(kept[0]) == kept[-1] else kept[-1]


def pack_error(error: BaseException) -> dict[str, Any]:
    fields = {name: pack(value) for name, value in vars(error).items()}
    return {
        "classes": [_name(kind) for kind in type(error).__mro__],
        "text": str(error),
        "fields": {name: value for name, value in fields.items() if is_whole(value)},
        "corrects": is_correction(error),
    }


def unpack_error(packed: dict[str, Any]) -> Exception:
    """One with the same name and text, which the same handlers catch. No constructor is run."""
    module, path = packed["classes"][0].split(":")
    body = {"__module__": module, "__str__": lambda _: packed["text"]}
    for name in packed["classes"]:
        with suppress(Exception):  # the class is gone, or takes no subclass
            if issubclass(base := _class(name), Exception):
                kind: Any = type(path.rpartition(".")[2], (base,), body)
                error: Exception = kind.__new__(kind)
                error.args = (packed["text"],)
                vars(error).update(unpack(packed["fields"]), is_correction=packed["corrects"])
                return error
    return Exception(packed["text"])


def _contents(value: Any, outers: tuple[int, ...]) -> Any:
    if _class(_name(kind := type(value))) is not kind:
        raise LookupError("its class has no path")
    if kind is bytes:
        return base64.b64encode(value).decode()
    if kind is dict or kind in COLLECTIONS:
        return pack([[*item] for item in value.items()] if kind is dict else [*value], outers)
    if _exports(kind):
        return pack(value.to_dict(), outers)
    text = _adapter(kind).dump_json(value, by_alias=True, warnings=False).decode()
    if _adapter(kind).validate_json(text) != value:
        raise ValueError("it would come back as something else")
    return text


def _exports(kind: type) -> bool:
    """As MAF's objects do."""
    is_model = issubclass(kind, BaseModel)
    return not is_model and hasattr(kind, "to_dict") and hasattr(kind, "from_dict")


@lru_cache(256)
def _adapter(kind: type) -> Any:
    """None is remembered too, since finding that out takes long."""
    with suppress(Exception):
        return TypeAdapter(kind)
    return None


def _name(kind: type) -> str:
    return f"{kind.__module__}:{kind.__qualname__}"


def _class(name: str) -> Any:
    """Only from a module that is imported already, since it is stored data that names it."""
    module, path = name.split(":")
    if not isinstance(kind := attrgetter(path)(sys.modules[module]), type):
        raise TypeError(f"{name} is no class")
    return kind
