"""Finds the turn that a replayed transcript ends with, for clients that send no id of it.

A transcript is a list of moves: all that the client said, then all that the agent said, and so on.
A session's head keeps digests for each turn that it can go back to. Pointers lead to the session
from its first 1, 2, 4, 8... exchanges, so a chat has few. Each turn renews the latest.
"""

from collections.abc import Sequence
from typing import NamedTuple

from ..sessions import pointers
from ..sessions.formats import Head
from ..sessions.leases import Sessions
from ..sessions.views import HeldSession, Session
from ..stores.contract import POINTERS, Key
from ..turns.turn import Turn
from ..web.requests import digest

NOTES = pointers.REPLAYS
CANDIDATES = 16


class Entry(NamedTuple):
    turn: int
    moves: int
    asked: str
    """The digest of the transcript that the turn answered."""
    prompt: str
    """That of its last move."""
    replies: Sequence[str]
    """That of each form in which a client may hold the reply."""
    before: int | None
    """If it paused, the turn that its exchange began from."""
    rules: str
    """That of its instructions, which may change as a chat goes on."""

    def ends(self, history: Sequence[str], scope: str) -> bool:
        is_alike = self.moves == len(history) and mark(history[-1:]) in self.replies
        return is_alike and self.asked == mark([scope, *history[:-1]])


def squeezed(text: str) -> str:
    """Clients trim and join text in their own ways, so white space does not count."""
    return "".join(text.split())


def mark(moves: Sequence[str]) -> str:
    return digest("\n".join(map(squeezed, moves)))[:16]


def entries(head: Head) -> list[Entry]:
    """Newest first."""
    return [Entry(*noted) for noted in head.notes.get(NOTES, ())]


async def find(
    sessions: Sessions, user: str, history: Sequence[str], scope: str, rules: str | None
) -> tuple[Session, Entry] | None:
    """`history` ends with the agent's move. Only a turn with the same `scope` is found."""
    pointer = await sessions.find(_pointer(user, history, scope)) if history else None
    found, ruled = [], mark([rules or ""])
    for session_id in pointer.head.notes[NOTES] if pointer else ():
        if session := await sessions.find(Key(user, session_id)):
            for entry in (each for each in entries(session.head) if each.ends(history, scope)):
                # So that two chats that began alike each get their own.
                if all(fit := (entry.rules == ruled, entry.turn == session.head.tip)):
                    return session, entry
                found.append((fit, session, entry))
    return max(found, key=lambda each: each[0])[1:] if found else None


async def remember(
    sessions: Sessions,
    turn: Turn,
    session: HeldSession,
    asked: Sequence[str],
    replies: Sequence[str],
    scope: str,
    rules: str | None,
    pointed: bool = True,
) -> None:
    """Call it from `before_commit`. Unless `pointed`, only the session's id leads to the turn."""
    head, record = session.head, turn.record
    earlier = entries(head)
    before = None
    if record.paused:
        resumed = (each.before for each in earlier if each.turn == record.parent)
        before = record.parent if record.prompt is not None else next(resumed, None)
    forms = sorted({mark([reply]) for reply in replies})
    marks = mark([scope, *asked]), mark(asked[-1:])
    entry = Entry(record.turn, len(asked) + 1, *marks, forms, before, mark([rules or ""]))
    kept = [each for each in earlier if {each.turn, each.before} & head.checkpoints.keys()]
    head.notes[NOTES] = [entry, *kept]
    for key in {_pointer(turn.key.user, [*asked, r], scope) for r in replies} if pointed else ():
        async with sessions.hold(key) as pointer:
            known = dict.fromkeys([turn.key.session_id, *pointer.head.notes.get(NOTES, ())])
            pointer.head.notes[NOTES] = [*known][:CANDIDATES]
            await pointer.save({}, release=True)


def _pointer(user: str, history: Sequence[str], scope: str) -> Key:
    opening = history[: 1 << (len(history).bit_length() - 1)]
    return Key(user, f"{NOTES}:{mark([scope, *opening])}", POINTERS)
