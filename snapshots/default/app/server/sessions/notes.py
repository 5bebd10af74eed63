"""What a head keeps in `notes` for the server itself. A server of format 2 drops other fields."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from pydantic import BaseModel, Field

from ..stores.contract import is_valid_id

AGENT, TAGS, KEPT = "agent", "tags", "kept"
DERIVED = ("agent:", "status:")
TAKEN = ("turn/", "snapshot/", "ending/", "file/", "attempt/")
NUMBERED = re.compile(r"(.*/)(0|[1-9][0-9]{0,17})")
Runs = list[tuple[int, int]]
"""Numbers in order, as the first and last of each unbroken run."""


class Noted(BaseModel):
    notes: dict[str, Any] = Field(default_factory=dict)
    """Each protocol has a name here too."""

    @property
    def agent(self) -> str:
        return str(self.notes.get(AGENT, ""))

    def tag(self, name: str, on: bool = True) -> None:
        """Tags are few: never a user's text or an id, since a list costs by the sets in use."""
        if not is_valid_id(name) or name.startswith(DERIVED):
            raise ValueError(f"a session cannot be given the tag {name!r}")
        others = set(self.notes.get(TAGS, ())) - {name}
        self._note(TAGS, sorted(others | {name} if on else others))

    def kept(self, prefix: str = "") -> list[str]:
        """The names of features' parts. Those that differ in a last `/number` are in its order."""
        return [name for name in self._kept() if name.startswith(prefix)]

    def note_kept(self, name: str, on: bool) -> None:
        """Numbered names are noted as runs, so that the head does not grow with each."""
        if not is_valid_id(name) or name.startswith(TAKEN) or name.endswith("/"):
            raise ValueError(f"a feature's part cannot be named {name!r}")
        kept, runs = dict(self.notes.get(KEPT, {})), []
        if numbered := NUMBERED.fullmatch(name):
            name = numbered[1]
            runs = _with(kept.get(name, ()), int(numbered[2]), on)
        if runs or on:
            kept[name] = runs
        else:
            kept.pop(name, None)
        self._note(KEPT, kept)

    def adopt(self, other: "Noted") -> None:
        """Take its tags and its features' parts, and none of its other notes."""
        for name in (TAGS, KEPT):
            self._note(name, other.notes.get(name))

    def _kept(self) -> Iterator[str]:
        for name, runs in self.notes.get(KEPT, {}).items():
            yield from (f"{name}{number}" for number in in_runs(runs)) if runs else [name]

    def _note(self, name: str, value: Any) -> None:
        if value:
            self.notes[name] = value
        else:
            self.notes.pop(name, None)


def as_runs(numbers: Iterable[int]) -> Runs:
    runs: Runs = []
    for each in sorted(numbers):
        runs.append((runs.pop()[0] if runs and runs[-1][1] == each - 1 else each, each))
    return runs


def in_runs(runs: Runs) -> list[int]:
    return [each for first, last in runs for each in range(first, last + 1)]


def _with(runs: Runs, number: int, on: bool) -> Runs:
    below = [(first, min(last, number - 1)) for first, last in runs if first < number]
    above = [(max(first, number + 1), last) for first, last in runs if last > number]
    if on:
        first = below.pop()[0] if below and below[-1][1] == number - 1 else number
        last = above.pop(0)[1] if above and above[0][0] == number + 1 else number
        below.append((first, last))
    return below + above
