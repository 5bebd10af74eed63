"""Keeps what the factory was given, or set, out of what is saved of a context. A mark is saved in
its place, and the next turn's text replaces the mark. No text is judged by its name or its look."""

import os
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from secrets import token_hex
from typing import Any

from pydantic import SecretStr

from .fields import Fields, Opaque

MIN_LENGTH = 4


class Credentials:
    """Each text is known by its place: a path in the context, or the name of a variable."""

    def __init__(self, token: str | None, made: Fields) -> None:
        found = {"token": SecretStr(token or "")} | dict(_texts(made, ""))
        found = {place: text for place, text in found.items() if len(text) >= MIN_LENGTH}
        self._plain = {place: text for place, text in found.items() if isinstance(text, str)}
        self._secrets = {
            place: text.get_secret_value()
            for place, text in found.items()
            if isinstance(text, SecretStr)
        }

    def are_in(self, seen: Any) -> bool:
        return isinstance(seen, str) and any(secret in seen for secret in self._secrets.values())

    def take_out(
        self, saved: Any, path: list[str], but: Collection[str]
    ) -> tuple[Any, dict[str, str]]:
        """Secrets, settings from the environment, and what the factory put in this very field.

        Also returns each mark's place. A user could write a fixed mark, and so read a secret.
        """
        field, plain = "/".join(["", *path, ""]), set(self._plain.values()).difference(but)
        places = {
            text: place
            for place, text in self._plain.items()
            if text in plain and f"{place}/".startswith(field)
        }
        places |= {text: f"${name}" for name, text in os.environ.items() if text in plain}
        places |= {text: place for place, text in self._secrets.items()}
        marks: dict[str, str] = {}
        saved = _replace(saved, places, lambda text: marks.setdefault(text, token_hex(12)))
        return saved, {mark: places[text] for text, mark in marks.items()}

    def put_in(self, saved: Any, marks: Mapping[str, str], is_needed: bool) -> Any:
        """Raises KeyError if a text `is_needed` and gone."""
        known = self._plain | self._secrets | {f"${n}": text for n, text in os.environ.items()}
        return _replace(
            saved,
            marks,
            lambda mark: known[marks[mark]] if is_needed else known.get(marks[mark], ""),
        )

    def blanked(self, saved: Any) -> Any:
        return _replace(saved, self._secrets.values(), lambda secret: "")


def _texts(seen: Any, place: str) -> Iterator[tuple[str, str | SecretStr]]:
    match seen:
        case Fields():
            for name, item in seen.of.items():
                yield from _texts(item, f"{place}/{name}")
        case list():
            for index, item in enumerate(seen):
                yield from _texts(item, f"{place}/{index}")
        case Opaque(value=SecretStr() as text) | (str() as text):
            yield place, text


def _replace(saved: Any, texts: Collection[str], new: Callable[[str], str]) -> Any:
    pattern = re.compile("|".join(map(re.escape, sorted(texts, key=len, reverse=True))))

    def inside(value: Any) -> Any:
        if isinstance(value, dict):
            return {inside(key): inside(item) for key, item in value.items()}
        if isinstance(value, list):
            return [inside(item) for item in value]
        return pattern.sub(lambda found: new(found[0]), value) if isinstance(value, str) else value

    return inside(saved) if texts else saved
