"""Finds the turn that a replayed transcript ends with, for clients that send no id of it.

A transcript is a list of moves: all that the client said, then all that the agent said, and so on.
A session's head keeps digests for each turn that it can go back to. Pointers lead to the session
from its first 1, 2, 4, 8... exchanges, so a chat has few. Each turn renews the latest.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import eq
from typing import NamedTuple

from ..sessions.formats import Head, Record, digest
from ..sessions.values import Value
from ..sessions.views import Session
from ..stores.contract import POINTERS, Key
from .pointers import REPLAYS, SHARED
from .retries import Sent
from .service import Service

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


class Found(NamedTuple):
    session: Session
    entry: Entry
    is_sure: bool = False
    """No earlier attempt of the request can have gone to another session."""


@dataclass(frozen=True)
class Words:
    service: Service
    user: str
    agent: str | None
    """With none, only the default's chats are found: words are too weak to choose another."""
    scope: str
    """What must be the same for a transcript to be found."""
    rules: str | None

    async def find(self, history: Sequence[str], sent: Sent) -> Found | None:
        """`history` ends with the agent's move."""
        sessions, roster = self.service.sessions, self.service.turns.roster
        pointer = (await sessions.values.get(self._pointer(history)) if history else {}) or {}
        names, rules = pointer.get(REPLAYS, ()), mark([self.rules or ""])
        # Instructions may be all that tells two customers apart, and one's session may be gone.
        is_shared = pointer.get(SHARED) or len(names) > 1
        twins: list[Found] = []
        for name in names:
            session = await sessions.find(Key(self.user, name))
            if session and roster.owns(self.agent or roster.default.name, session.head):
                for entry in entries(session.head):
                    if entry.ends(history, self.scope) and (entry.rules == rules or not is_shared):
                        is_next = entry.turn == session.head.tip and entry.rules == rules
                        if is_next and entry.before is None and not sent.may_repeat:
                            return Found(session, entry)
                        twins.append(Found(session, entry, sent.ran_in(session.head)))
        if len(twins) < 2:
            return twins[0]._replace(is_sure=True) if twins else None
        ranks = [(each.is_sure, each.entry.rules == rules, *await _rank(each)) for each in twins]
        best = twins[ranks.index(max(ranks))]
        return best._replace(is_sure=best.is_sure or len({t.session.key for t in twins}) == 1)

    def note(
        self, head: Head, record: Record, asked: Sequence[str], replies: Sequence[str]
    ) -> None:
        """Before the turn is committed."""
        earlier, before = entries(head), None
        if record.paused:
            resumed = (each.before for each in earlier if each.turn == record.parent)
            before = record.parent if record.prompt is not None else next(resumed, None)
        forms = sorted({mark([reply]) for reply in replies})
        marks = mark([self.scope, *asked]), mark(asked[-1:])
        entry = Entry(record.turn, len(asked) + 1, *marks, forms, before, mark([self.rules or ""]))
        kept = [each for each in earlier if {each.turn, each.before} & head.checkpoints.keys()]
        head.notes[REPLAYS] = [entry, *kept]

    async def point(self, session_id: str, asked: Sequence[str], replies: Sequence[str]) -> None:
        def add(was: Value | None) -> Value:
            names = [*dict.fromkeys([session_id, *(was or {}).get(REPLAYS, ())])]
            shared = {SHARED: True} if len(names) > 1 else {}
            return {**(was or {}), **shared, REPLAYS: names[:CANDIDATES]}

        for key in {self._pointer([*asked, reply]) for reply in replies}:
            await self.service.sessions.values.update(key, add)

    def _pointer(self, history: Sequence[str]) -> Key:
        opening = history[: 1 << (len(history).bit_length() - 1)]
        return Key(self.user, f"{REPLAYS}:{mark([self.scope, *opening])}", POINTERS)


async def is_opening(session: Session, turn: int, history: Sequence[str]) -> bool:
    """Whether a history that ends as this turn does is as much like the conversation's start.
    Then it may be an edit of an early message, and not the last few exchanges."""
    said: list[str] = []
    for record in await session.conversation(turn):
        said += [*(message.content for message in record.seed), record.prompt or "", record.text]
    said, held = [*map(squeezed, said)], [*map(squeezed, history)]
    start, end = sum(map(eq, held, said)), sum(map(eq, held[::-1], said[::-1]))
    return len(held) < len(said) and start >= max(end, 1)


def squeezed(text: str) -> str:
    """Clients trim and join text in their own ways, so white space does not count."""
    return "".join(text.split())


def mark(moves: Sequence[str]) -> str:
    return digest("\n".join(map(squeezed, moves)))[:16]


def entries(head: Head) -> list[Entry]:
    """Newest first."""
    return [Entry(*noted) for noted in head.notes.get(REPLAYS, ())]


async def _rank(twin: Found) -> tuple[int, bool]:
    """Chats that began alike each get a turn that nothing follows yet. But a question that was
    asked again may only have been regenerated, so no answer goes to the earlier one."""
    session, entry, _ = twin
    has_paused = entry.before is not None and not session.head.is_erased(entry.turn)
    [record] = await session.records([entry.turn]) if has_paused else [Record()]
    return record.at if record.approvals else 0, entry.turn == session.head.tip
