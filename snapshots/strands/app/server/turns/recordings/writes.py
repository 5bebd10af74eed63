"""Finds what tools have changed in a turn's state, and makes those changes again.

Parallel tools write to the same objects. So a tool's change is all that has happened since the one
before it ended, and changes must be made again in that order.
"""

from bisect import bisect_left
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from .values import is_whole, pack, unpack

Json = dict[str, Any]
Change = Json | None
"""`in` has the changes of an object's keys, `splice` the part of a list or text that is new, and
`set` a whole value. None removes a key."""


@dataclass(frozen=True)
class Watch:
    """Named values that a tool can write to."""

    identity: Hashable
    read: Callable[[], Json]
    write: Callable[[Json, Collection[str]], None] = lambda values, changed: None
    """Needed where `read` gives a copy."""

    @classmethod
    def of(cls, values: Json) -> "Watch":
        return cls(id(values), lambda: values)

    @classmethod
    def part_of(cls, values: Json, is_watched: Callable[[str], bool]) -> "Watch":
        def write(new: Json, changed: Collection[str]) -> None:
            values.update({key: new[key] for key in changed if key in new})
            for key in set(changed) - new.keys():
                values.pop(key, None)

        def read() -> Json:
            return {key: value for key, value in values.copy().items() if is_watched(key)}

        return cls(id(values), read, write)


class _Picture:
    def __init__(self, watch: Watch) -> None:
        self.watch = watch
        try:
            self.objects = watch.read().copy()
        except Exception:  # which must fail only a replay
            self.objects = {"": object()}
        self.packed = {key: pack(value) for key, value in self.objects.items()}


class Writes:
    """Its caller lets in one thread at a time."""

    def __init__(self) -> None:
        self._pictures: dict[str, _Picture] = {}
        self.may_lack = False
        """Whether a change may be to a value that is not there, as one from another session."""

    def forget(self) -> None:
        """No tool runs. So what has changed since was done by code that will do it again."""
        self._pictures.clear()

    def names(self, watches: Sequence[Watch], step: int) -> list[str]:
        """What another run of the turn will know them by."""
        known = {each.watch.identity: name for name, each in self._pictures.items()}
        return [known.get(each.identity, f"{step}.{n}") for n, each in enumerate(watches)]

    def watch(self, names: Sequence[str], watches: Sequence[Watch]) -> None:
        for name, watch in zip(names, watches, strict=False):
            if name not in self._pictures:
                self._pictures[name] = _Picture(watch)

    def take(self, names: Sequence[str]) -> list[Json] | None:
        """None if some of it cannot be stored."""
        new = {name: _Picture(self._pictures[name].watch) for name in names}
        changes = [_changes(self._pictures[name], new[name]) for name in names]
        if not is_whole(changes):
            return None
        self._pictures |= new
        return changes

    def redo(self, names: Sequence[str], writes: Sequence[Json]) -> None:
        """A name that is not watched is that of a helper which is not run again."""
        for name, changes in zip(names, writes, strict=False):
            if changes and (picture := self._pictures.get(name)):
                picture.packed = _changed(picture.packed, {"in": changes}, self.may_lack)
                _lay(values := picture.watch.read(), picture.packed, changes)
                picture.watch.write(values, changes.keys())
                picture.objects = picture.watch.read().copy()


def additions(names: Iterable[str], changes: Iterable[Change]) -> set[str]:
    """The places of those that add up if made twice: a number, a text, or an item of a list."""
    found = set[str]()
    for name, change in zip(names, changes, strict=False):
        for key, each in (change or {}).items():
            place, new = f"{name}/{key}", each and each.get("set", each.get("splice", [None])[-1])
            if each and "in" in each:
                found |= additions([place], [each["in"]])
            elif isinstance(new, dict):
                found |= additions([place], [{k: {"set": v} for k, v in new.items()}])
            elif isinstance(new, list):
                found |= {f"{place}/{item!r}" for item in new}
            elif type(new) in (int, float, str):
                found.add(place)
    return found


def _changes(old: _Picture, new: _Picture) -> Json:
    changes = _by_key(old.packed, new.packed)
    for key, change in changes.items():
        if change and key in old.objects and old.objects[key] is new.objects[key]:
            change["same"] = True  # other code may hold that object
    return changes


def _by_key(old: Json, new: Json) -> dict[str, Change]:
    changes: dict[str, Change] = dict.fromkeys(key for key in old if key not in new)
    for key, value in new.items():
        if key not in old or type(old[key]) is not type(value):
            changes[key] = {"set": value}
        elif old[key] != value:
            changes[key] = _change(old[key], value)
    return changes


def _change(old: Any, new: Any) -> Json:
    """A value that grows with each step must not be stored whole each time."""
    if isinstance(new, dict) and not any(key[:1] == "$" for key in (*old, *new)):
        return {"in": _by_key(old, new)}
    if not isinstance(new, list | str):
        return {"set": new}
    start = _in_common(old, new)
    end = _in_common(old[start:][::-1], new[start:][::-1])
    return {"splice": [start, end, new[start : len(new) - end]]}


def _in_common(one: Any, other: Any) -> int:
    lengths = range(1, min(len(one), len(other)) + 1)
    return bisect_left(lengths, True, key=lambda length: one[:length] != other[:length])


def _changed(old: Any, change: Json, may_lack: bool) -> Any:
    if "set" in change:
        return change["set"]
    if old is None and may_lack:
        old = change["splice"][2][:0] if "splice" in change else {}
    if "splice" in change:
        start, end, middle = change["splice"]
        return old[:start] + middle + old[len(old) - end :]
    inner = change["in"].items()
    new = old | {key: _changed(old.get(key), each, may_lack) for key, each in inner if each}
    return {key: value for key, value in new.items() if change["in"].get(key, True)}


def _lay(values: Json, packed: Json, changes: Json) -> None:
    for key, change in changes.items():
        held = values.get(key)
        if not change:
            values.pop(key, None)
        elif "in" in change and type(held) is dict:
            values[key] = held if change.get("same") else held.copy()
            _lay(values[key], packed[key], change["in"])
        elif change.get("same") and type(held) is list:
            held[:] = unpack(packed[key])
        else:
            values[key] = unpack(packed[key])
