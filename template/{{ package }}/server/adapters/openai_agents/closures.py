"""Finds the objects that the owner's functions were given before any turn ran."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from types import FunctionType, MethodType, ModuleType
from typing import Any

from ...core.owner import is_owners
from ..inspection import walk


def held_by(*functions: Any) -> Iterator[Any]:
    """What they close over or name as globals, also in containers and in functions they call."""
    start: Any = functions
    return walk(start, _holds)


def _holds(value: Any) -> Iterable[Any]:
    match value:
        case FunctionType():
            return _variables(value)
        case MethodType():
            return [value.__func__, getattr(value.__self__, "__dict__", None)]
        case partial():
            return [value.func, value.args, value.keywords]
        case dict():
            return value.values()
        case list() | tuple():
            return value
    return ()


def _variables(function: FunctionType) -> Iterator[Any]:
    yield function.__defaults__
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # not assigned yet
            yield cell.cell_contents
    if is_owners(function.__module__):
        names = function.__code__.co_names
        for value in map(function.__globals__.get, names):
            yield value
            if isinstance(value, ModuleType) and is_owners(value.__name__):
                yield from map(vars(value).get, names)
