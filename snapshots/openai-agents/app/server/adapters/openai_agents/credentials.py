"""Keeps what the factory was given, or set, out of what is saved of a context. A mark is saved in
its place, and the next turn's text replaces the mark.

A copy of data must last, where a copy of a key must be fresh. A text that may be either is known
by its digest, so it is neither saved nor silently replaced by another.
"""

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cached_property
from secrets import token_hex
from typing import Any

from pydantic import SecretStr

from ...core.context import TurnContext
from ...core.errors import UnreadableStateError
from .fields import Fields, Opaque, picture

MIN_LENGTH, MIN_KEY_LENGTH = 4, 8
# Of a place, as lower-case words.
KEY = re.compile(r"(token|secret|password|credential|authorization|(api|access) ?key)s?$")
NEAR_KEY = re.compile(r"\b(key|token|secret|pass|credential|auth|cookie|pin|pwd)(word|phrase)?s?\b")
DATA = re.compile(r"\b(uu)?ids?$")
LOOKS_LIKE_KEY = re.compile(
    r"(?=[a-z]*\d)[a-z\d]{12}|[a-z]{24}|://[^/\s]+@|^(basic|bearer|token) \S+$", re.I
)
LOOKS_LIKE_DATA = re.compile(r"\S\s+\S|^\d{4}-\d\d-\d\d|^[\w.+-]+@[\w-]+\.[\w.-]+$")
"""Several words, a date or an email address."""
DOUBTFUL = "?"
KEY_GONE = "the call that waits needs a key that is not saved. Send the prompt's `context` again"


class Credentials:
    """Each text is known by its place: a path in the context, or the name of a variable."""

    def __init__(self, turn: TurnContext, made: Fields) -> None:
        self._turn = turn
        found = {"token": SecretStr(turn._token or "")} | dict(_texts(made, ""))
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
        """Secrets, keys, settings from the environment, and what the factory put in this very field.

        Also returns each mark's place. A user could write a fixed mark, and so read a secret.
        """
        field, plain = "/".join(["", *path, ""]), set(self._plain.values()).difference(but)
        places = {text: DOUBTFUL + place for text, place in self._unknown.items() if text in plain}
        places |= self._keys
        places |= {
            text: place
            for place, text in self._plain.items()
            if text in plain and f"{place}/".startswith(field)
        }
        places |= {text: f"${name}" for name, text in os.environ.items() if text in plain}
        places |= {text: place for place, text in self._secrets.items()}
        marks: dict[str, str] = {}
        saved = _replace(saved, places, lambda text: marks.setdefault(text, token_hex(12)))
        return saved, {mark: _signed(places[text], mark, text) for text, mark in marks.items()}

    def put_in(self, saved: Any, marks: Mapping[str, str], is_needed: bool) -> Any:
        """A text that is gone is left out, unless it `is_needed`."""
        known = self._plain | self._secrets | {f"${n}": text for n, text in os.environ.items()}

        def text_of(mark: str) -> str:
            if (place := marks[mark]).startswith(DOUBTFUL):
                return self._same(mark, *place.removeprefix(DOUBTFUL).split(" ", 1))
            if place == "token":
                self._turn._need_token()
            if is_needed and place not in known:
                raise UnreadableStateError(KEY_GONE)
            return known.get(place, "")

        return _replace(saved, marks, text_of)

    def blanked(self, saved: Any) -> Any:
        return _replace(saved, self._secrets.values(), lambda secret: "")

    @cached_property
    def _candidates(self) -> list[tuple[str, str, list[str]]]:
        """Each plain text that could be a key, with its place and all its names."""
        names: defaultdict[str, list[str]] = defaultdict(list)
        for place, each in [*self._plain.items(), *_texts(picture(self._turn.context, set()), "")]:
            words = re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", place)
            names[str(each)].append(" ".join(words).lower())
        return [
            (text, place, names[text])
            for place, text in self._plain.items()
            if len(text) >= MIN_KEY_LENGTH and text not in (self._turn.user, self._turn.session_id)
        ]

    @cached_property
    def _keys(self) -> dict[str, str]:
        """The place of each that is a key, or seems one, by its names or its look."""
        keys = {}
        for text, place, names in self._candidates:
            is_suspect = LOOKS_LIKE_KEY.search(text) or any(map(NEAR_KEY.search, names))
            if any(map(KEY.search, names)):
                keys[text] = place
            elif is_suspect and not any(map(DATA.search, names)):
                keys[text] = DOUBTFUL + place
        return keys

    @cached_property
    def _unknown(self) -> dict[str, str]:
        """The place of each that nothing shows to be data."""
        return {
            text: place
            for text, place, names in self._candidates
            if not (LOOKS_LIKE_DATA.search(text) or any(map(DATA.search, names)))
        }

    def _same(self, mark: str, digest: str, place: str) -> str:
        if place in self._secrets:  # the owner has since said that it is a key
            return self._secrets[place]
        for text in self._plain.values():
            if _digest(mark, text) == digest:
                return text
        raise UnreadableStateError(
            f"it has a copy of {'.'.join(place.split('/')[1:3])}, which was not saved since it may "
            "be a key, and that field now has another value. If it is a key, have the context's "
            "factory wrap it in SecretStr. If it is data, keep the copy in current_turn().state"
        )


def _signed(place: str, mark: str, text: str) -> str:
    is_doubtful = place.startswith(DOUBTFUL)
    return f"{DOUBTFUL}{_digest(mark, text)} {place[1:]}" if is_doubtful else place


def _digest(mark: str, text: str) -> str:
    return hashlib.sha256(f"{mark}{text}".encode(errors="replace")).hexdigest()[:16]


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
