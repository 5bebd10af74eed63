"""Fails a turn whose context provider keeps the prompt in an attribute, which all users share."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import is_dataclass
from itertools import islice
from typing import Any

from agent_framework import ContextProvider, Message
from pydantic import BaseModel

from ...core.errors import ApiError
from .copies import fresh
from .filters import is_frameworks

MAX_TEXTS = 1000
"""The latest of one attribute. Reading more, as of a corpus, would slow every turn."""
Place = tuple[int, str]


class Attributes:
    def __init__(self, providers: list[ContextProvider]) -> None:
        self._providers = [each for each in providers if not is_frameworks(type(each))]
        self._original = [fresh(vars(each)) for each in self._providers]
        self._turns: dict[int, list[set[str]]] = {}
        """For each running turn, its own identities and those of the turns beside it."""

    @contextmanager
    def watched(self, prompt: str, identities: set[str]) -> Iterator[None]:
        """What is filed under one of `identities`, such as the user, is not shared."""
        known = self._texts(set(), 2 * MAX_TEXTS)
        beside = [identities, *(each[0] for each in self._turns.values())]
        for other in self._turns.values():
            other.append(identities)
        self._turns[id(identities)] = beside
        try:
            yield
        finally:
            del self._turns[id(identities)]
            names = set[str]().union(*beside)
            found = [
                place
                for place, texts in self._texts(names).items()
                if any(_overlaps(text, prompt) for text in texts - known.get(place, set()) - names)
            ]
            for number, name in found:
                vars(self._providers[number])[name] = fresh(self._original[number].get(name))
        for number, name in found:
            raise ApiError(
                "turn_failed",
                f"The agent keeps the user's words in {type(self._providers[number]).__name__}."
                f"{name}, which all users share. Keep them in the provider's `state`, or in "
                "current_turn().memory.",
            )

    def _texts(self, identities: set[str], limit: int = MAX_TEXTS) -> dict[Place, set[str]]:
        return {
            (number, name): set(islice(_texts(value, identities), limit))
            for number, provider in enumerate(self._providers)
            for name, value in vars(provider).items()
        }


def _overlaps(text: str, prompt: str) -> bool:
    shorter, longer = sorted((text.casefold(), prompt.casefold()), key=len)
    return len(shorter) > 2 and shorter in longer


def _texts(value: Any, identities: set[str], depth: int = 5) -> Iterator[str]:
    if isinstance(value, str | Message):
        yield value.text if isinstance(value, Message) else value
        return
    if isinstance(value, BaseModel) or is_dataclass(value):
        value = getattr(value, "__dict__", {})
    if isinstance(value, dict):
        latest = [*value.items()][-MAX_TEXTS:]
        value = [item for key, item in latest if not any(each in str(key) for each in identities)]
    if depth and isinstance(value, list | tuple | set | deque):
        for item in reversed([*value]):
            yield from _texts(item, identities, depth - 1)
