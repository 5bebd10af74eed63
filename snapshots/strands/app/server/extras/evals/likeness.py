"""Decides what is no difference: ids, masked text, and the order of parallel steps."""

import json
import re
from collections.abc import Sequence
from itertools import groupby
from typing import Any

from .case import Json

IDS = re.compile(
    r"\b(?:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
    r"|(?:call|toolu|tooluse|apr|fc|msg|resp)_(?=[\w-]*[0-9A-Z])[\w-]{12,})\b"
)
MASKED = "[...]"
STAND_INS = re.compile(r"\[(?:user|session|masked)\]")
"""For what a case must not hold. A short name may have been an ordinary word too."""


class Likeness:
    def __init__(self, masks: Sequence[re.Pattern[str]]) -> None:
        self._masks = [*masks, IDS]

    def lines(self, value: Any) -> list[str]:
        if not isinstance(value, str):
            value = json.dumps(value, ensure_ascii=False, sort_keys=True)
        for mask in self._masks:
            value = mask.sub(MASKED, value)
        return str(value).split("\n")

    def messages(self, sent: Sequence[int | Json], in_any_order: bool = False) -> list[str]:
        """Parallel tools' results may come in any order, and so may parallel agents' words."""
        pairs = [pair for item in sent if isinstance(item, dict) for pair in item.items()]
        found: list[str] = []
        kind = "user" if in_any_order else "result"
        for is_kind, run in groupby(pairs, lambda pair: pair[0] == kind):
            texts = [f"{role}: " + "\n  ".join(self.lines(text)) for role, text in run]
            found += sorted(texts) if is_kind or in_any_order else texts
        return [line for text in found for line in text.split("\n")]

    def same_messages(self, old: Sequence[int | Json], new: Sequence[int | Json]) -> bool:
        return old == new or any(
            are_alike(self.messages(old, freely), self.messages(new, freely))
            for freely in (False, True)
        )

    def same(self, old: Any, new: Any) -> bool:
        return bool(old == new) or are_alike(self.lines(old), self.lines(new))


def are_alike(old: list[str], new: list[str]) -> bool:
    return len(old) == len(new) and all(map(is_alike, old, new))


def is_alike(old: str, new: str) -> bool:
    return old == new or _fits(old, new) or _fits(new, old)


def _fits(pattern: str, line: str) -> bool:
    """A stand-in fits one word."""
    pieces = STAND_INS.split(pattern)
    return len(pieces) > 1 and bool(re.fullmatch(r"\S+?".join(map(re.escape, pieces)), line))
