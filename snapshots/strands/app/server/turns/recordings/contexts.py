"""Watches what the owner's `context=` has made for one turn.

It may hold things that outlive the turn, such as a cache. Other sessions write to those, so their
changes must be neither stored nor made again. The turn's own are those that nothing else refers to.
"""

import inspect
import sys
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import fields, is_dataclass
from types import SimpleNamespace
from typing import Any

from ...core.context import TurnContext
from ...core.owner import is_owners
from .values import SCALARS
from .writes import Json, Watch

ONE_HOLDER = 3
"""References to a field's value: its holder's, that of `_fields`, and the argument's."""


class Contexts:
    def __init__(self) -> None:
        self.watch = Watch(id(self), self._read, self._write)
        self._holders: dict[str, Any] = {}
        """By path, the turn's own objects and dicts."""
        self._passed_over: dict[tuple[str, str], Any] = {}
        """The fields that are shared, or are holders themselves, until one gets another value."""

    def made_by(self, make: Callable[[TurnContext], Any], turn: TurnContext) -> Any:
        box = {"": make(turn)}

        async def later() -> Any:
            box[""] = await box[""]
            return self.add("made", box)[""]

        return later() if inspect.isawaitable(box[""]) else self.add("made", box)[""]

    def add(self, path: str, holder: Any) -> Any:
        self._holders[path], held = holder, _fields(holder)
        for name in held:
            is_own = sys.getrefcount(held[name]) == ONE_HOLDER
            if is_own and _has_fields(held[name]):
                self.add(f"{path}/{name}", held[name])
            elif is_own or type(held[name]) in SCALARS:
                continue
            self._passed_over[path, name] = held[name]
        return holder

    def _read(self) -> Json:
        return {
            f"{path}\n{name}": value
            for path, holder in self._holders.items()
            for name, value in _fields(holder).items()
            if self._passed_over.get((path, name), self) is not value
        }

    def _write(self, values: Json, changed: Collection[str]) -> None:
        for key in changed:
            path, _, name = key.partition("\n")
            if type(holder := self._holders[path]) is dict:
                holder.update({name: values[key]}) if key in values else holder.pop(name, None)
            elif key in values:
                object.__setattr__(holder, name, values[key])
            else:
                with suppress(AttributeError):
                    object.__delattr__(holder, name)


def _has_fields(value: Any) -> bool:
    if type(value) is dict:
        return all(type(key) is str for key in value)
    is_record = is_dataclass(value) or isinstance(value, SimpleNamespace)
    is_plain = hasattr(value, "__dict__") and not isinstance(value, Collection)
    return is_record or (is_plain and is_owners(type(value).__module__))


def _fields(holder: Any) -> Json:
    """An object's private ones are taken for caches, which a new run fills again."""
    if type(holder) is dict:
        return {key: value for key, value in holder.copy().items() if type(key) is str}
    names = [*vars(holder)] if hasattr(holder, "__dict__") else [f.name for f in fields(holder)]
    return {name: getattr(holder, name, None) for name in names if not name.startswith("_")}
