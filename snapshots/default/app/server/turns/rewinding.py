"""Which earlier turns a client can go back to, for `from_turn` and for protocols' edits."""

from ..core.settings import Settings
from ..sessions.formats import Head
from .values import Feature, Finished


class Rewinding(Feature):
    def __init__(self, settings: Settings) -> None:
        self._limits = settings

    def checkpoints(self, head: Head, finished: Finished) -> list[int]:
        record = finished.record
        depth, line = max(self._limits.checkpoint_turns, record.paused), _ancestry(head, head.turn)
        kept = {*line[: depth + 1], *_ancestry(head, head.tip)[: depth + 1]}
        if finished.prepared.request.branch:
            answered = {record.parent} - {head.checkpoints[head.turn].previous}
            kept |= head.checkpoints.keys() - line - answered
        paused = {turn for turn in kept if head.checkpoints[turn].paused}
        waiting = head.with_fallbacks(paused)
        needed = head.links(head.turn)  # by the new snapshot, so dropping them frees little

        def worth(turn: int) -> tuple[int, ...]:
            """Pauses on other branches go last, each just before the turn that it falls back to."""
            if turn in paused:
                return 2, head.checkpoints[turn].previous or 0, 0
            return (2, turn, 1) if turn in waiting else (turn in needed, turn)

        return sorted((kept | waiting) & head.checkpoints.keys(), key=worth)


def reachable(head: Head) -> list[int]:
    """The turns of the conversation that a prompt can follow, oldest first."""
    return [turn for turn in _ancestry(head, head.tip)[::-1] if not head.checkpoints[turn].paused]


def _ancestry(head: Head, turn: int | None) -> list[int]:
    """A checkpoint and those that led to it, as far back as they are kept."""
    line = []
    while turn is not None and turn in head.checkpoints:
        line.append(turn)
        turn = head.checkpoints[turn].previous
    return line
