"""Decides which snapshots a session keeps, once its head has the new turn."""

from app.server.sessions.formats import Head, Record, encode
from app.server.sessions.views import HeldSession


def prune(session: HeldSession, depth: int, keep_branches: bool, record: Record) -> None:
    """Keep the new snapshot and `depth` before it."""
    head = session.head
    line = head.ancestry(head.turn)
    keep = {*line[: depth + 1], *head.ancestry(head.tip)[: depth + 1]}
    if keep_branches:
        answered = {record.parent} - {head.checkpoints[head.turn].previous}
        keep |= head.checkpoints.keys() - line - answered
    for turn in head.checkpoints.keys() - _with_fallbacks(head, keep):
        session.drop_checkpoint(turn)


def make_room(session: HeldSession, adding: int) -> None:
    """Old snapshots give way before a turn is refused."""
    head = session.head
    paused = {turn for turn, checkpoint in head.checkpoints.items() if checkpoint.paused}
    for turn in sorted(
        head.checkpoints.keys() - _with_fallbacks(head, {head.turn, head.tip, *paused})
    ):
        if head.size + adding + len(encode(head)) <= session.max_bytes:
            return
        session.drop_checkpoint(turn)


def _with_fallbacks(head: Head, turns: set[int]) -> set[int]:
    """A pause whose resume fails falls back to the turn that its exchange began from."""
    paused = (head.checkpoints[turn] for turn in turns if head.checkpoints[turn].paused)
    return turns | {checkpoint.previous or 0 for checkpoint in paused}
