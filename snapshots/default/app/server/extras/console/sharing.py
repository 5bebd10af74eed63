"""Knows which chunks a turn's ancestors have stored, so that it stores only what is new."""

from dataclasses import dataclass, field

from ...sessions.notes import in_runs
from ...sessions.views import Session
from . import parts
from .formats import SAVED, Trace

MOST_TURNS = 200
"""Reading one turn's steps takes the parts of all that it shares with."""


@dataclass(frozen=True)
class Pool:
    """It holds no text, so it may outlast its session in a cache."""

    incarnation: str = ""
    turns: tuple[int, ...] = ()
    count: int = 0
    numbers: dict[int, int] = field(default_factory=dict)
    """By the hash of each chunk."""

    def plus(self, incarnation: str, *traces: Trace) -> "Pool":
        chunks = [chunk for trace in traces for chunk in trace.chunks]
        added = {hash(chunk): number for number, chunk in enumerate(chunks, self.count)}
        turns = (*self.turns, *(trace.turn for trace in traces))
        return Pool(incarnation, turns, self.count + len(chunks), self.numbers | added)

    def is_of(self, session: Session, turn: int) -> bool:
        return self.incarnation == session.head.incarnation and self.turns[-1:] == (turn,)


async def pool_of(session: Session, turn: int, known: Pool) -> Pool:
    """`known` is an earlier one, which spares reading its turns again."""
    incarnation = session.head.incarnation
    if not (last := (await parts.traces(session, SAVED, [turn])).get(turn)):
        return Pool()
    line = in_runs(last.shares)
    if known.incarnation != incarnation or tuple(line[: len(known.turns)]) != known.turns:
        known = Pool()
    missing = line[len(known.turns) :]
    found = await parts.traces(session, SAVED, missing)
    return known.plus(incarnation, *found.values(), last) if len(found) == len(missing) else Pool()
