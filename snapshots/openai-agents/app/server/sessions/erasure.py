"""Takes deleted turns out of a session, and gives their room back."""

from collections.abc import Collection, Iterable

from . import transcript
from .chains import Checkpoint, Stretch
from .formats import (
    Record,
    file_name,
    record_name,
    snapshot_name,
)
from .notes import as_runs, in_runs
from .views import HeldSession


async def erase(session: HeldSession, dead: Collection[int]) -> None:
    """Take these turns off the tip, and erase each that no living turn descends from. The caller
    then saves."""
    head, dead = session.head, set(dead)
    turns = head.turns()
    first = min(dead.intersection(turns), default=head.turn + 1)
    gone: dict[int, Record] = {}
    needed: set[int] = set()
    later = await session.records(turn for turn in turns if turn >= first)
    for record in reversed(later):  # children come before their parents
        if record.turn in dead and record.turn not in needed:
            gone[record.turn] = record
        else:
            needed.add(record.parent)
    await _move_tip(session, dead)
    await _drop_parts(session, gone)
    head.erased = as_runs(set(range(1, head.turn + 1)).difference(turns) | gone.keys())
    head.idempotency = {key: was for key, was in head.idempotency.items() if was[1] not in gone}
    files = _file_ids(gone.values())
    left = await session.records(head.turns()) if files else []
    for file_id in files - _file_ids(left):
        head.files.pop(file_id, None)
        session.drop(file_name(file_id))
    await retitle(session, dead)


async def retitle(session: HeldSession, dead: Collection[int]) -> None:
    """The title may be the prompt of a turn that is deleted."""
    head = session.head
    if not head.renamed:
        head.title = ""
        # One that the tip is built on is still part of the conversation.
        for turn in (turn for turn in head.turns() if head.tip or turn not in dead):
            if title := transcript.title(*await session.records([turn])):
                head.title = title
                return


def _file_ids(records: Iterable[Record]) -> set[str]:
    return {file.id for it in records for file in (*it.seed_files, *it.files, *it.tool_files)}


async def _move_tip(session: HeldSession, dead: set[int]) -> None:
    head = session.head
    while head.tip in dead or head.tip not in head.checkpoints:
        record = (await session.records([head.tip]))[0] if head.tip else Record()
        if head.tip in dead or record.waits:  # a pause with no snapshot has been answered
            head.tip = record.parent
        else:
            head.checkpoints[head.tip] = await _restore(session, head.tip)


async def _restore(session: HeldSession, turn: int) -> Checkpoint:
    """Cut the turn's snapshot out of its stretch. With none, it goes on from its text."""
    head = session.head
    for last, stretch in head.stretches.items():
        if turn in (turns := in_runs(stretch.turns)) and not head.set_aside:
            before, after = turns[: turns.index(turn)], turns[turns.index(turn) + 1 :]
            parts = await session.parts([snapshot_name(each) for each in (turn, *after)])
            own = len(parts.get(snapshot_name(turn), b""))
            later = sum(map(len, parts.values())) - own
            del head.stretches[last]
            if after:
                head.stretches[last] = Stretch(base=turn, size=later, turns=as_runs(after))
            if before:
                size = stretch.size - own - later
                head.stretches[before[-1]] = Stretch(
                    base=stretch.base, size=size, turns=as_runs(before)
                )
            return Checkpoint(base=before[-1] if before else stretch.base, size=own)
    return Checkpoint()


async def _drop_parts(session: HeldSession, gone: dict[int, Record]) -> None:
    head = session.head
    # A format 1 head gives no size for a snapshot that it set aside.
    aside = (gone.keys() & head.set_aside) - {*head.checkpoints, *head.stretches}
    head.set_aside = [turn for turn in head.set_aside if turn not in gone]
    names = [*map(record_name, gone), *map(snapshot_name, aside)]
    for name, data in (await session.parts(names)).items():
        session.drop(name, len(data))
    for turn in gone:
        session.drop_ending(turn)
    for turn in gone.keys() & head.checkpoints.keys():
        head.retire(turn)
    session.drop_unused_snapshots()
