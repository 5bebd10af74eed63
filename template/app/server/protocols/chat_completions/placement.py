"""Decides which turn of a session a replayed transcript goes on from."""

from collections.abc import Sequence
from dataclasses import dataclass

from ...sessions.formats import Head
from .. import replays
from ..replays import Entry, mark


@dataclass(frozen=True)
class Place:
    parent: int | None
    """None is the tip. From turn 0, the history is imported as text."""
    known: int
    """How many moves of the history the session has at that turn."""
    stale: bool = False
    """An `approve` would meet a pause that is over, or one that the client was not shown."""

    def turn(self, head: Head) -> int:
        return head.tip if self.parent is None else self.parent

    def is_paused(self, head: Head) -> bool:
        turn = self.turn(head)
        return turn in head.checkpoints and head.checkpoints[turn].paused


IMPORT = Place(0, 0)


def after(head: Head, entry: Entry, history: int, resumes: bool) -> Place:
    """`resumes` is False if the new move leaves calls that the client was to run unanswered."""
    entries = replays.entries(head)
    if entry == entries[0] and head.tip > entry.turn:  # other protocols have added turns
        return Place(None, history, stale=head.paused or entry.before is not None)
    if entry.turn in head.checkpoints and (resumes or entry.turn in head.endings):
        return Place(entry.turn, history, stale=entry.turn in head.endings)
    stale = entry.before is not None and resumes
    if not entry.before or entry.before not in head.checkpoints:
        return Place(0, 0, stale)
    moves = (each.moves for each in entries if each.turn == entry.before)
    return Place(entry.before, min(next(moves, history), history - 2), stale)


def in_session(
    head: Head, history: Sequence[str], prompt: str, is_application: bool, resumes: bool
) -> Place:
    """For a session that a header names. Applications rewrite and shorten what they replay, so
    a text that differs is no reason to go back."""
    entries, count = replays.entries(head), len(history)
    if not head.tip:
        return IMPORT if entries or history or is_application else Place(None, 0)
    if not history:
        last = entries[0] if entries and entries[0].turn == head.tip else None
        # The first message, edited or sent again, unless this client sends only its newest.
        again = last and (last.moves > 2 or (head.tip == 1 and last.prompt == mark([prompt])))
        return IMPORT if is_application or again else Place(None, 0)
    if not entries:
        return Place(None, count)
    if entry := _ending(entries, history):
        return after(head, entry, count, resumes)
    if entries[0].moves < count:  # as when another model has answered meanwhile
        return Place(head.tip, entries[0].moves, stale=head.paused)
    return IMPORT


def opened_with(head: Head, prompt: str) -> bool:
    return any((each.moves, each.prompt) == (2, mark([prompt])) for each in replays.entries(head))


def carry_on(head: Head, parent: int) -> None:
    """Other protocols have added turns, so the chat as it stood now leads to the last of them."""
    if entries := replays.entries(head):
        head.notes[replays.NOTES] = [entries[0]._replace(turn=parent), *entries[1:]]


def _ending(entries: list[Entry], history: Sequence[str]) -> Entry | None:
    reply, prompt = mark(history[-1:]), mark(history[-2:-1])
    alike = [entry for entry in entries if entry.moves == len(history)]
    asked = mark(["", *history[:-1]]) if alike else ""
    by_likelihood = (
        *(entry for entry in alike if reply in entry.replies and entry.asked == asked),
        *(entry for entry in entries[:1] if reply in entry.replies and prompt == entry.prompt),
        *(entry for entry in alike if reply in entry.replies),
        *(entry for entry in entries[:1] if reply in entry.replies),
        *(entry for entry in alike if prompt == entry.prompt),
    )
    return next(iter(by_likelihood), None)
