"""Decides which turn a transcript with no ids goes on from, as Chat Completions sends one."""

import secrets
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace

from ..core.context import Caller
from ..core.errors import ApiError
from ..core.events import Answers
from ..sessions.formats import Checkpoint, Head
from ..sessions.views import HeldSession, Session
from ..stores.contract import Key
from ..turns import spoken
from ..turns.turn import Turn
from ..turns.values import Feature, Finished, TurnRequest
from .asides import NoTools
from .pointers import REPLAYS
from .retries import Retries, Sent, UnsafeRetryError
from .service import Service
from .words import Entry, Words, entries, is_opening, mark, squeezed


@dataclass(frozen=True)
class Place:
    parent: int | None
    """None is the tip. From turn 0, the history is imported as text."""
    known: int
    """How many moves of the history the session has at that turn."""
    stale: bool = False
    """An `approve` would meet a pause that is over, or one that the client was not shown."""


IMPORT = Place(0, 0)


@dataclass
class Chat(Feature):
    """One request. Call `find` or `open`, and then `start`."""

    service: Service
    sent: Sent
    words: Words
    moves: Sequence[str]
    """The last is new."""
    resumes: bool
    """False if the new move leaves calls that the client was to run unanswered."""
    replies: Callable[[Turn], Sequence[str]]
    """The forms in which the client may hold a turn's reply."""
    place: Place = IMPORT
    _is_named: bool = False
    _is_aside: bool = False

    async def find(self, retries: Retries) -> None:
        words, history = self.words, self.moves[:-1]
        found = await words.find(history, self.sent)
        name, is_sure = (found.session.key.session_id, found.is_sure) if found else (None, False)
        first = await retries.session_for(words.user, self.sent, words.scope, name, is_sure)
        self._session = found.session if found and first == name else await self._read(first)
        if found and first == name:
            self.place = self._after(found.entry)

    async def open(self, session_id: str, is_application: bool, streams: bool) -> None:
        """An application replays its whole chat, and sends other requests under the chat's id."""
        self._session, self._is_named = await self._read(session_id), True
        head, opening = self._session.head, (2, mark(self.moves))
        is_alone = is_application and len(self.moves) == 1 and not streams
        if is_alone and head.turn and all((e.moves, e.prompt) != opening for e in entries(head)):
            # A request for a title or tags that nothing marks as a task.
            self._session, self._is_aside = await self._read(secrets.token_hex(12)), True
        else:
            self.service.turns.roster.of(self._session, self.words.agent)
            self.place = await self._in_session(head, is_application)

    @property
    def is_paused(self) -> bool:
        checkpoint = self._session.head.checkpoints.get(self._parent)
        return bool(checkpoint and checkpoint.paused)

    async def check_consent(self) -> None:
        """It is only to the very question that the chat ends with."""
        is_shown = True
        if self.is_paused and len(self.moves) > 1:
            [paused] = await self._session.records([self._parent])
            is_shown = squeezed(spoken.question(paused)) in squeezed(self.moves[-2])
        if self.place.stale or not is_shown:
            message = "This chat does not end with a question that is open. Send a new message."
            raise ApiError("approval_used", message)

    async def start(
        self, caller: Caller, request_id: str, ask: Callable[[], Awaitable[TurnRequest]]
    ) -> Turn:
        session, turns, sent = self._session, self.service.turns, self.sent
        follows_tip = self.place.parent is None and len(self.moves) == 1
        outcome: TurnRequest | ApiError = UnsafeRetryError()  # if its answer is deleted at once
        if not sent.answered_by(session.head, follows_tip):
            try:
                outcome = await spoken.heard(
                    turns, session, caller, request_id, self._placed(await ask())
                )
            except ApiError as error:  # which a first attempt that still runs may be the cause of
                if not sent.may_repeat:
                    raise
                outcome = error

        async def plan(held: Session) -> TurnRequest:
            if sent.answered_by(held.head, follows_tip):
                return TurnRequest(Answers(), idempotency=sent.idempotency)
            if isinstance(outcome, ApiError):
                raise outcome
            if outcome.parent == 0:  # which needs no snapshot, however long the session is
                held.head.checkpoints.setdefault(0, Checkpoint())
            return outcome

        return turns.start(caller, session.key.session_id, request_id, plan)

    async def before_commit(self, session: HeldSession, finished: Finished) -> None:
        head, record, replies = session.head, finished.record, self.replies(finished.prepared.turn)
        if self.place.parent is None and len(self.moves) > 1 and (noted := entries(head)):
            # Other protocols have added turns, so the chat as it stood leads to the last of them.
            head.notes[REPLAYS] = [noted[0]._replace(turn=record.parent), *noted[1:]]
        self.words.note(head, record, self.moves, replies)
        if not self._is_named:
            await self.words.point(session.key.session_id, self.moves, replies)

    @property
    def _parent(self) -> int:
        return self._session.head.tip if self.place.parent is None else self.place.parent

    def _placed(self, ask: TurnRequest) -> TurnRequest:
        ask = replace(ask, parent=self.place.parent, idempotency=self.sent.idempotency, branch=True)
        ask = replace(ask, agent=self.words.agent, is_named=self._is_named)
        if self._is_aside:
            return replace(ask, save=False, features=[NoTools(t.name for t in ask.client_tools)])
        return replace(ask, features=[self])

    async def _read(self, session_id: str) -> Session:
        sessions, key = self.service.sessions, Key(self.words.user, session_id)
        return await sessions.find(key) or Session(sessions.store, sessions.cache, key, None)

    def _after(self, entry: Entry) -> Place:
        head, count = self._session.head, len(self.moves) - 1
        noted = entries(head)
        if entry == noted[0] and head.tip > entry.turn:  # other protocols have added turns
            return Place(None, count, stale=head.paused or entry.before is not None)
        if entry.turn in head.checkpoints and (self.resumes or entry.turn in head.endings):
            return Place(entry.turn, count, stale=entry.turn in head.endings)
        stale = entry.before is not None and self.resumes
        if not entry.before or entry.before not in head.checkpoints:
            return Place(0, 0, stale)
        moves = (each.moves for each in noted if each.turn == entry.before)
        return Place(entry.before, min(next(moves, count), count - 2), stale)

    async def _in_session(self, head: Head, is_application: bool) -> Place:
        noted, count = entries(head), len(self.moves) - 1
        if not head.tip:
            return IMPORT if noted or count or is_application else Place(None, 0)
        if not count:
            last = noted[0] if noted and noted[0].turn == head.tip else None
            # The first message, edited or sent again, unless this client sends only its newest.
            again = last and (last.moves > 2 or (head.tip == 1 and last.prompt == mark(self.moves)))
            return IMPORT if is_application or again else Place(None, 0)
        if not noted:
            return Place(None, count)
        if entry := await self._ending(noted):
            return self._after(entry)
        if noted[0].moves < count:  # as when another model has answered meanwhile
            return Place(head.tip, noted[0].moves, stale=head.paused)
        return IMPORT

    async def _ending(self, noted: list[Entry]) -> Entry | None:
        """Applications rewrite and shorten what they replay, so a text that differs is no reason
        to go back."""
        history = self.moves[:-1]
        reply, prompt, asked = mark(history[-1:]), mark(history[-2:-1]), mark(["", *history[:-1]])
        alike = [entry for entry in noted if entry.moves == len(history)]
        if same := [entry for entry in alike if reply in entry.replies and entry.asked == asked]:
            return same[0]
        latest = [entry for entry in noted[:1] if reply in entry.replies]
        if latest and latest[0].moves > len(history):
            tip = self._session.head.tip
            latest = [] if await is_opening(self._session, tip, history) else latest
        by_likelihood = (
            *(entry for entry in latest if prompt == entry.prompt),
            *(entry for entry in alike if reply in entry.replies),
            *latest,
            *(entry for entry in alike if prompt == entry.prompt),
        )
        return next(iter(by_likelihood), None)
