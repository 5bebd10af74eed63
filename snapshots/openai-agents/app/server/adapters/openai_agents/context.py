"""The run's context object. A paused turn keeps only the fields that it changed: the others are
made anew for the request that resumes it, and may hold that request's secrets."""

import dataclasses
import inspect
import logging
from collections.abc import Iterator, MutableMapping
from contextlib import suppress
from typing import Any, Self, get_type_hints

from pydantic import PydanticUserError, TypeAdapter
from pydantic_core import to_jsonable_python

from app.server.adapters.contract import Setup
from app.server.context import TurnContext, current_turn

logger = logging.getLogger(__name__)


class RunContext:
    def __init__(self, value: Any) -> None:
        self.value = value
        self._at_start = _as_json(value)

    @classmethod
    async def make(cls, setup: Setup) -> Self:
        made = setup.context(current_turn()) if setup.context else current_turn()
        return cls(await made if inspect.isawaitable(made) else made)

    def changes(self) -> dict[str, Any]:
        kept, fields = {}, _fields(self.value)
        for name, saved in _as_json(self.value).items():
            if (name, saved) in self._at_start.items():
                continue
            with suppress(ValueError, NameError, PydanticUserError):
                if self._parse(name, saved) == fields[name]:
                    kept[name] = saved
            if name not in kept:
                logger.warning("the context's %r is lost in a pause: JSON cannot restore it", name)
        return kept

    def restore(self, changes: dict[str, Any]) -> None:
        for name, saved in changes.items():
            # An equal field may be a part of `current_turn().state`, and must stay one.
            if (name, saved) in self._at_start.items() or isinstance(self.value, TurnContext):
                continue
            if isinstance(self.value, MutableMapping):
                self.value[name] = saved
            else:
                object.__setattr__(self.value, name, self._parse(name, saved))

    def _parse(self, name: str, saved: Any) -> Any:
        kind = get_type_hints(type(self.value)).get(name, Any)
        return TypeAdapter(kind).validate_python(saved)


def _fields(value: Any) -> dict[str, Any]:
    if isinstance(value, TurnContext):  # the server saves what is to be saved of it
        return {}
    if isinstance(value, MutableMapping):
        return {name: item for name, item in value.items() if isinstance(name, str)}
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
    return dict(getattr(value, "__dict__", {}))


def _as_json(value: Any) -> dict[str, Any]:
    """An object that JSON has no form for, such as a client, counts as changed only if replaced."""
    found = {}
    for name, item in _fields(value).items():
        found[name] = id(item)
        if not isinstance(item, TurnContext | Iterator):  # reading an iterator would use it up
            with suppress(TypeError, ValueError):
                found[name] = to_jsonable_python(item, fallback=id)
    return found
