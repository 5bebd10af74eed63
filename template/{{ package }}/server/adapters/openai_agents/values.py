"""A context field's value as JSON: by its annotation, which survives a class being moved or
renamed, or else with the name of each class in it."""

import json
import sys
from collections import Counter, OrderedDict
from collections.abc import Iterator
from contextlib import suppress
from operator import attrgetter
from typing import Any

from pydantic import BaseModel, PydanticUserError, TypeAdapter

from ..inspection import walk
from .fields import ABSENT, fields_of, parts, put

UNFIT = (ValueError, TypeError, LookupError, AttributeError, RecursionError, PydanticUserError)


def write(value: Any, declared: Any) -> dict[str, Any] | None:
    """None unless it would be read back the same."""
    if value is ABSENT:
        return {}
    if any(isinstance(each, Iterator) for each in walk(value, parts)):
        return None  # writing it would use it up
    if declared is not Any:
        with suppress(*UNFIT):
            return {"value": _by_type(value, declared)}
    with suppress(*UNFIT):
        return {"tagged": _tag(value)}
    return None


def read(written: dict[str, Any], declared: Any) -> Any:
    if "tagged" in written:
        return _untag(written["tagged"])
    return _parse(written["value"], declared) if "value" in written else ABSENT


def _by_type(value: Any, kind: Any) -> Any:
    plain = json.loads(TypeAdapter(kind).dump_json(value, by_alias=True, warnings=False))
    if type(again := _parse(plain, kind)) is not type(value) or again != value:
        raise ValueError("it would be read back as something else")
    return plain


def _parse(plain: Any, kind: Any) -> Any:
    return TypeAdapter(kind).validate_json(json.dumps(plain))


def _tag(value: Any) -> Any:
    kind = type(value)
    if value is None or kind in (str, int, bool):
        return value
    if kind is list:
        return [_tag(item) for item in value]
    tag = {"type": (name := f"{kind.__module__}:{kind.__qualname__}")}
    if _class(name) is not kind:
        raise LookupError(name)
    if kind in (dict, Counter, OrderedDict):
        return tag | {"pairs": [[_tag(key), _tag(item)] for key, item in value.items()]}
    if kind in (tuple, set, frozenset):
        return tag | {"items": [_tag(item) for item in value]}
    if not isinstance(value, BaseModel | dict) and (found := fields_of(value)) is not None:
        if hasattr(kind, "keys"):
            raise TypeError("a mapping's fields are not its attributes")
        return tag | {"fields": {field: _tag(item) for field, item in found.items()}}
    return tag | {"plain": _by_type(value, kind)}


def _untag(saved: Any) -> Any:
    if not isinstance(saved, dict):
        return [_untag(item) for item in saved] if isinstance(saved, list) else saved
    kind = _class(saved["type"])
    if "pairs" in saved:
        return kind(dict(_untag(saved["pairs"])))
    if "items" in saved:
        return kind(_untag(saved["items"]))
    if "plain" in saved:
        return _parse(saved["plain"], kind)
    made = kind.__new__(kind)
    for name, item in saved["fields"].items():
        put(made, name, _untag(item))
    return made


def _class(name: str) -> Any:
    """Only from a module that is imported already."""
    module, path = name.split(":")
    return attrgetter(path)(sys.modules[module])
