"""What `agent replay` does."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import typer

from .case import Case, OutsideTool
from .differences import Difference, differences
from .files import CaseError, case_files, load_case, rewrite
from .playing import PlayedTurn, Player

COLOURS = {"-": "red", "+": "green"}
NO_REPLIES = "it has no replies, so only `agent eval` can play it"
NO_REQUESTS = "it holds no requests yet, so those were not compared. --accept adds them"
MOST_NAMED = 5


@dataclass
class Verdict:
    status: str
    note: str = ""
    found: list[Difference] = field(default_factory=list)

    @property
    def fails(self) -> bool:
        return self.status in ("changed", "invalid")


async def replay(
    folder: Path, names: Sequence[str], accept: bool, run_tools: bool
) -> dict[str, Verdict]:
    verdicts, paths = {}, case_files(folder, names)
    if not paths:
        raise CaseError(f"{folder} has no case. Add one with: agent cases add ID --name NAME")
    async with Player(offline=True, mcp=run_tools) as player:
        for name, path in paths.items():
            try:
                case = load_case(path, name)
            except CaseError as error:
                verdicts[name] = Verdict("invalid", str(error))
                continue
            if not case.has_replies:
                verdicts[name] = Verdict("skipped", NO_REPLIES)
                continue
            played = await player.play(case, run_tools="all" if run_tools else ())
            verdicts[name] = _judge(case, played, path if accept else None)
    return verdicts


def _judge(case: Case, played: list[PlayedTurn], accept_into: Path | None) -> Verdict:
    found, pairs = differences(case, played), [pair for turn in played for pair in turn.pairs]
    is_bare = any(getattr(old, "sent", ()) is None for old, _ in pairs)
    if not (accept_into and (found or is_bare)):
        return Verdict("changed" if found else "same", NO_REQUESTS * is_bare, found)
    if played[-1].error or any(turn.unheld for turn in played):
        note = "not accepted, since it lacks a reply or a result. Add that, or save the case anew"
        return Verdict("changed", note, found)
    offered: list[OutsideTool] = []
    for turn, now in zip(case.turns, played, strict=True):
        turn.outside_tools = None if now.outside_tools == offered else now.outside_tools
        offered = now.outside_tools
        turn.steps, turn.output, turn.waits_for = now.steps, now.output, now.waits_for
    rewrite(accept_into, case)
    return Verdict("accepted", found=found)


def show(verdicts: dict[str, Verdict]) -> None:
    """A change that many cases share is shown once."""
    places: dict[tuple[str, ...], list[tuple[str, Difference]]] = {}
    for name, verdict in verdicts.items():
        for each in verdict.found:
            places.setdefault(each.essence, []).append((f"{name} (turn {each.turn})", each))
    for found in places.values():
        where, difference = ", ".join(name for name, _ in found[:MOST_NAMED]), found[0][1]
        more = f" and {len(found) - MOST_NAMED} more" if found[MOST_NAMED:] else ""
        typer.secho(_printable(f"{difference.subject}, in {where}{more}"), bold=True)
        for line in difference.lines:
            typer.secho(_printable(f"{line[0]} {line[1:]}"), fg=COLOURS.get(line[0]))
        typer.echo()
    for name, verdict in verdicts.items():
        if verdict.note:
            typer.echo(f"{name}: {verdict.note}")
    statuses = [verdict.status for verdict in verdicts.values()]
    typer.echo(", ".join(f"{statuses.count(each)} {each}" for each in sorted(set(statuses))))


def as_json(verdicts: dict[str, Verdict]) -> str:
    def told(verdict: Verdict) -> str:
        parts = ("\n".join([f"{it.subject}, in turn {it.turn}", *it.lines]) for it in verdict.found)
        return "\n\n".join(filter(None, [*parts, verdict.note]))

    return json.dumps({name: [it.status, told(it)] for name, it in verdicts.items()})


def _printable(text: str) -> str:
    """A user's text must not steer the terminal."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
