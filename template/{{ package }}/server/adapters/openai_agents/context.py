"""The run's context object. The factory makes it for each turn, and what the agent's code has
changed in it is saved, field by field, and laid over the next one."""

import hashlib
import inspect
import json
import sys
from collections.abc import Iterator
from typing import Any, Self

from ...core.context import TurnContext, current_turn
from ...core.errors import ApiError, UnreadableStateError
from ..contract import Setup
from ..inspection import walk
from . import fields, values
from .credentials import Credentials
from .fields import ABSENT, Fields, fields_of, picture

Change = dict[str, Any]
"""`at` is a field's path, and `was` a digest of what the factory put there. `marks` stand for
texts that are not saved, and the rest is what `values.write` made of its value."""
ROOT = "context"


class RunContext:
    def __init__(self, value: Any, turn: TurnContext, is_shared: bool) -> None:
        self._turn, self._foreign = turn, set[int]()
        sent: list[Any] = []
        if value is not turn:
            # The server saves these itself. Holding them keeps their ids from being used again.
            saved = walk([turn.state, turn.shared], fields.parts)
            self._in_state = {id(each): each for each in saved if isinstance(each, dict | list)}
            self._foreign = fields.owners_globals() | self._in_state.keys()
            if is_shared and id(value) not in self._in_state:
                value = fields.copy_of(value, self._foreign)
            sent += walk([turn.user, turn.session_id, turn.context], fields.parts)
        self._sent = {text for text in sent if isinstance(text, str)}
        self._box = {ROOT: value}
        self._made = picture(self._box, self._foreign)
        self._credentials = Credentials(turn, self._made)

    @classmethod
    async def make(cls, setup: Setup) -> Self:
        turn, alone = current_turn(), object()
        made = setup.context(turn) if setup.context else turn
        made = await made if inspect.isawaitable(made) else made
        # What something else holds too, as a module or a cache does, other sessions may be given.
        is_shared = sys.getrefcount(made) > sys.getrefcount(alone)
        return cls(made, turn, is_shared)

    @property
    def value(self) -> Any:
        return self._box[ROOT]

    def changes(self, paused: bool) -> list[Change]:
        changes = []
        for path, value in _compare(self._box, self._made, picture(self._box, self._foreign), []):
            _, was, declared = self._find(path)
            if self._is_factorys(path, was, paused):
                continue
            if (written := values.write(value, declared)) is not None:
                # An approval need not come with the request's values again.
                needed = self._sent if paused else ()
                [at, *plain], marks = self._credentials.take_out(
                    [path, *written.values()], path, but=needed
                )
                change = dict(zip(written, plain, strict=True))
                changes.append(change | {"at": at, "was": self._digest(was), "marks": marks})
            elif not (isinstance(was, fields.Opaque) or any(name.startswith("_") for name in path)):
                raise _unsaved(path, value)
        return changes

    def restore(self, changes: list[Change] | dict[str, Any], resumes: bool) -> None:
        """Where the factory's value is not what it was, it is the newer. But an approved call runs
        on the context that it was asked in."""
        if isinstance(changes, dict):  # as the first two releases saved a pause
            changes = [{"at": [ROOT, name], "value": value} for name, value in changes.items()]
        for saved in changes:
            change = self._credentials.put_in(saved, saved.get("marks", {}), is_needed=resumes)
            holder, was, declared = self._find(path := change["at"])
            is_current = resumes or change.get("was") in (None, self._digest(was))
            if holder is None or not is_current or self._is_factorys(path, was, resumes):
                continue
            try:
                fields.put(holder, path[-1], values.read(change, declared))
            except values.UNFIT:
                raise UnreadableStateError(f"its {_name(path)} does not fit that field") from None

    def _find(self, path: list[str]) -> tuple[Any, Any, Any]:
        """A field's holder, what the factory put in the field, and its annotation."""
        holder, was = None, self._made
        value: Any = self._box
        declared: Any = Any
        for name in path:
            if not isinstance(was, Fields):
                return None, ABSENT, Any
            holder, value = value, (fields_of(value) or {}).get(name)
            was, declared = was.of.get(name, ABSENT), fields.annotation(holder, declared, name)
        return holder, was, declared

    def _is_factorys(self, path: list[str], was: Any, in_exchange: bool) -> bool:
        """A secret, or a value from the request, as against one that merely starts a field off."""
        if self._credentials.are_in(was):
            return True
        if in_exchange or not was:
            return False
        is_sent = isinstance(was, str) and was in self._sent
        return is_sent or bool(was == self._turn.context.get(path[-1]))

    def _digest(self, was: Any) -> str:
        plain = self._credentials.blanked(json.loads(json.dumps(was, default=_plain)))
        return hashlib.sha256(json.dumps(plain, sort_keys=True).encode()).hexdigest()[:16]


def _compare(
    holder: Any, before: Fields, after: Fields, path: list[str]
) -> Iterator[tuple[list[str], Any]]:
    """Each changed field's path and value."""
    held = fields_of(holder) or {}
    for name in before.of | after.of:
        was, now = before.of.get(name, ABSENT), after.of.get(name, ABSENT)
        if isinstance(was, Fields) and isinstance(now, Fields) and was.kind is now.kind:
            yield from _compare(held[name], was, now, [*path, name])
        elif was != now:
            yield [*path, name], held.get(name, ABSENT)


def _plain(seen: Any) -> Any:
    return seen.of if isinstance(seen, Fields) else type(seen).__name__


def _name(path: list[str]) -> str:
    """No deeper, where a key might be a user's words."""
    return ".".join(path[:2])


def _unsaved(path: list[str], value: Any) -> ApiError:
    return ApiError(
        "turn_failed",
        f"The turn was not saved, since a {type(value).__name__} in {_name(path)} would not be "
        "read back from JSON. Keep only data there. If it is for one turn only, have the "
        "context's factory set it, or begin the field's name with _.",
    )
