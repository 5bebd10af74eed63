"""Decides what is no difference: ids, masked text, and the order of parallel steps."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, Self

from .case import Case, Json, ModelStep, ToolStep, tool_steps

IDS = re.compile(
    r"\b(?:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
    r"|(?:call|toolu|tooluse|apr|fc|msg|resp)_(?=[\w-]*[0-9A-Z])[\w-]{12,})\b"
)
MASKED = "[...]"
STAND_INS = re.compile(r"\[(?:user|session|masked)\]")
"""For what a case must not hold. A short name may have been an ordinary word too."""
Words = list[list[str]]
"""For each of some agents that ran side by side, what it said and the tools that it called."""


class Likeness:
    def __init__(self, masks: Sequence[re.Pattern[str]], parallel: Sequence[Words] = ()) -> None:
        self._masks, self._parallel = [*masks, IDS], parallel

    @classmethod
    def of(cls, case: Case) -> Self:
        levels = [turn.steps for turn in case.turns]
        levels += [step.steps for turn in case.turns for step in tool_steps(turn.steps)]
        return cls(case.mask, [words for steps in levels if (words := _parallel(steps))])

    def lines(self, value: Any) -> list[str]:
        if not isinstance(value, str):
            value = json.dumps(value, ensure_ascii=False, sort_keys=True)
        for mask in self._masks:
            value = mask.sub(MASKED, value)
        return str(value).split("\n")

    def messages(self, sent: Sequence[int | Json]) -> list[str]:
        """Parallel tools' results may come in any order, and so may parallel agents' words."""
        pairs = [pair for item in sent if isinstance(item, dict) for pair in item.items()]
        found: list[str] = []
        for _, neighbours in groupby(pairs, lambda pair: pair[0] == "user"):
            run = [*neighbours]
            texts = [f"{role}: " + "\n  ".join(self.lines(text)) for role, text in run]
            for span in self._in_any_order(run):
                texts[span] = sorted(texts[span])
            found += texts
        return [line for text in found for line in text.split("\n")]

    def _in_any_order(self, run: list[tuple[str, Any]]) -> Iterator[slice]:
        start = 0
        for is_result, group in groupby(role == "result" for role, _ in run):
            end = start + len([*group])
            yield from [slice(start, end)] if is_result else ()
            start = end
        for agents in self._parallel:
            places = [
                [n for n, (_, text) in enumerate(run) if any(it in str(text) for it in words)]
                for words in agents
            ]
            if len(held := [each for each in places if each]) > 1:
                yield slice(min(map(min, held)), max(map(max, held)) + 1)

    def same_messages(self, old: Sequence[int | Json], new: Sequence[int | Json]) -> bool:
        return old == new or are_alike(self.messages(old), self.messages(new))

    def same(self, old: Any, new: Any) -> bool:
        return bool(old == new) or are_alike(self.lines(old), self.lines(new))


def _parallel(steps: Sequence[ModelStep | ToolStep]) -> Words:
    """Two agents ran side by side if the later had not heard the earlier, even through another."""
    asked = [step for step in steps if isinstance(step, ModelStep) and step.sent]
    spoken = [step for step in asked if step.says.strip()]
    heard: list[set[int]] = []
    agents = set[str]()
    for number, step in enumerate(spoken):
        heard.append(set())
        for n, earlier in enumerate(spoken[:number]):
            if earlier.agent == step.agent or _was_sent(earlier.says.strip(), step):
                heard[-1] |= {n, *heard[n]}
        for n in set(range(number)) - heard[-1]:
            agents |= {step.agent, spoken[n].agent}
    return [
        [step.says.strip() for step in spoken if step.agent == agent]
        + [call.tool for step in asked if step.agent == agent for call in step.calls]
        for agent in sorted(agents)
    ]


def _was_sent(text: str, step: ModelStep) -> bool:
    sent = (it for item in step.sent or () if isinstance(item, dict) for it in item.values())
    return any(text in str(each) for each in (step.instructions or "", *sent))


def are_alike(old: list[str], new: list[str]) -> bool:
    return len(old) == len(new) and all(map(is_alike, old, new))


def is_alike(old: str, new: str) -> bool:
    return old == new or _fits(old, new) or _fits(new, old)


def _fits(pattern: str, line: str) -> bool:
    """A stand-in fits one word."""
    pieces = STAND_INS.split(pattern)
    return len(pieces) > 1 and bool(re.fullmatch(r"\S+?".join(map(re.escape, pieces)), line))
