"""How a replay differs from its case, in words and lines that a person can read."""

import json
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import NamedTuple

from .case import Case, CaseTurn, Json, ModelStep, ToolStep
from .likeness import Likeness, is_alike
from .playing import PlayedTurn
from .prompter import NO_REPLY

CONTEXT_LINES = 2


class Difference(NamedTuple):
    subject: str
    lines: list[str]
    """Each begins with `-`, `+` or a space."""
    turn: int = 0

    @property
    def essence(self) -> tuple[str, ...]:
        """The same wherever one change shows."""
        return (self.subject, *(line for line in self.lines if line[0] != " "))


def differences(case: Case, played: list[PlayedTurn]) -> list[Difference]:
    """Each where it first shows."""
    found: dict[tuple[str, ...], Difference] = {}
    likeness, shown = Likeness.of(case), set[str]()
    for number, (turn, now) in enumerate(zip(case.turns, played, strict=False), 1):
        for each in _of_turn(turn, now, likeness):
            if each.subject == "messages":  # a request repeats the changes of the one before
                changes = set(each.essence[1:])
                if changes <= shown:
                    continue
                shown |= changes
            found.setdefault(each.essence, each._replace(turn=number))
    return [*found.values()]


def _of_turn(turn: CaseTurn, played: PlayedTurn, likeness: Likeness) -> Iterator[Difference]:
    is_recorded = any(isinstance(step, ModelStep) and step.sent for step in turn.steps)
    for old, new in played.pairs:
        if isinstance(old, ModelStep) and isinstance(new, ModelStep):
            yield from _of_request(old, new, likeness) if old.sent is not None else ()
        elif isinstance(old, ToolStep) and isinstance(new, ToolStep):
            yield from _of_tool(old, new, likeness)
        elif isinstance(new, ModelStep):
            lines = likeness.messages((new.sent or [])[-CONTEXT_LINES:])
            yield Difference("a new call to the model", [f"+{line}" for line in lines])
        elif new and (is_recorded or played.unheld):  # by hand, nobody lists a handoff
            yield Difference("a new call of a tool", [f"+{_call(new)}"])
        elif isinstance(old, ToolStep) and not played.error:
            yield Difference("a call that is not made", [f"-{_call(old)}"])
        elif isinstance(old, ModelStep) and not played.error:
            said = [*old.says.splitlines(), *(call.tool for call in old.calls)]
            yield Difference("a reply that is not asked for", [f"-{line}" for line in said])
    if played.error and played.error.message != NO_REPLY:
        yield Difference("the turn fails", [f"+{played.error.code}: {played.error.message}"])
        return
    if is_recorded or turn.waits_for:
        yield from _changed("what it waits for", sorted(turn.waits_for), played.waits_for)
    if turn.output is not None and not played.error:
        yield from _changed("output", likeness.lines(turn.output), likeness.lines(played.output))


def _of_request(old: ModelStep, new: ModelStep, likeness: Likeness) -> Iterator[Difference]:
    def lines(value: Json | None) -> list[str]:
        text = json.dumps(value, indent=2, ensure_ascii=False, sort_keys=True)
        return likeness.lines(text) if value else []

    if old.instructions != new.instructions:
        yield from _changed(
            "instructions", *map(likeness.lines, (old.instructions, new.instructions))
        )
    before, now = old.tools or {}, new.tools or {}
    for name in sorted(before.keys() | now.keys()) if before != now else ():
        yield from _changed(f"the tool {name}", lines(before.get(name)), lines(now.get(name)))
    yield from _changed("the answer's format", lines(old.format), lines(new.format))
    if not likeness.same_messages(old.sent or [], new.sent or []):
        yield from _changed("messages", *map(likeness.messages, (old.sent or [], new.sent or [])))


def _of_tool(old: ToolStep, new: ToolStep, likeness: Likeness) -> Iterator[Difference]:
    if old.arguments is not None:
        yield from _changed("a call", *map(likeness.lines, (_call(old), _call(new))))
    yield from _changed(f"what {new.tool} gives", *map(likeness.lines, (old.result, new.result)))


def _call(step: ToolStep) -> str:
    return f"{step.tool} {json.dumps(step.arguments or {}, ensure_ascii=False, sort_keys=True)}"


def _changed(subject: str, old: list[str], new: list[str]) -> Iterator[Difference]:
    if old == new:
        return
    held = set(old)
    new = [it if it in held else next((o for o in old if is_alike(o, it)), it) for it in new]
    lines: list[str] = []
    for group in SequenceMatcher(None, old, new, False).get_grouped_opcodes(CONTEXT_LINES):
        lines += [" ..."] if lines else []
        for kind, start, end, first, last in group:
            lines += [f"{' ' if kind == 'equal' else '-'}{line}" for line in old[start:end]]
            lines += [f"+{line}" for line in new[first:last] if kind != "equal"]
    if lines:
        yield Difference(subject, lines)
