"""Keeps the secrets that a turn was given out of what is saved of its context. Where code has
copied one, a mark is saved, and the next turn's secret takes its place."""

import re
from collections.abc import Iterator, Mapping
from secrets import token_hex
from typing import Any

from pydantic import SecretStr

from .fields import Fields, Opaque

NAME = re.compile(
    r"token|secret|passw|credential|authori[sz]ation|bearer|cookie|jwt"
    r"|(api|access|private).?key|(^|/)_?(key|auth)(/|$)",
    re.I,
)
SHAPE = re.compile(r"(?=.*\d)(?=.*[a-z])[\w+/=.-]{20,}|\S+://[^/\s]*:[^/\s]+@\S+", re.I | re.A)
ID = re.compile(r"(?i:(^|[/_])(ids?|user|session))(/\d+)?$|Ids?$")
MIN_LENGTH = 4


class Credentials:
    def __init__(self, given: Fields) -> None:
        """A text is a secret by its field's name, or if it looks like a key and is no id."""
        self._at = dict(_secrets(given, ""))

    def are_in(self, seen: Any) -> bool:
        return isinstance(seen, str) and any(secret in seen for secret in self._at.values())

    def take_out(self, saved: Any) -> tuple[Any, dict[str, str]]:
        """Also returns the place of each mark's secret. A user could write a mark that was fixed,
        and so read the secret."""
        marks = {}
        for place, secret in self._longest_first():
            if (marked := _replace(saved, secret, mark := token_hex(12))) != saved:
                saved, marks[mark] = marked, place
        return saved, marks

    def put_in(self, saved: Any, marks: Mapping[str, str]) -> Any:
        for mark, place in marks.items():
            saved = _replace(saved, mark, self._at.get(place, ""))
        return saved

    def blanked(self, saved: Any) -> Any:
        for _, secret in self._longest_first():
            saved = _replace(saved, secret, "")
        return saved

    def _longest_first(self) -> list[tuple[str, str]]:
        return sorted(self._at.items(), key=lambda pair: -len(pair[1]))


def _secrets(seen: Any, place: str) -> Iterator[tuple[str, str]]:
    match seen:
        case Fields():
            for name, item in seen.of.items():
                yield from _secrets(item, f"{place}/{name}")
        case list():
            for index, item in enumerate(seen):
                yield from _secrets(item, f"{place}/{index}")
        case Opaque(value=SecretStr() as secret) if len(secret) >= MIN_LENGTH:
            yield place, secret.get_secret_value()
        case str() if len(seen) >= MIN_LENGTH:
            if NAME.search(place) or (SHAPE.fullmatch(seen) and not ID.search(place)):
                yield place, seen


def _replace(saved: Any, old: str, new: str) -> Any:
    if isinstance(saved, dict):
        return {_replace(key, old, new): _replace(item, old, new) for key, item in saved.items()}
    if isinstance(saved, list):
        return [_replace(item, old, new) for item in saved]
    return saved.replace(old, new) if isinstance(saved, str) else saved
