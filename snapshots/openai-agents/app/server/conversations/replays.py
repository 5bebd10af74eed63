"""Decides which stored response a replayed history follows, if the request names no parent."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple, Protocol, Self

from ..core.errors import ApiError, NoSessionError
from ..core.events import Answers
from ..sessions.formats import Record, digest
from ..sessions.views import HeldSession, Session
from ..sessions.waiting import roles_in
from ..stores.contract import Key
from .addresses import Address
from .responses import facts, is_deleted, readable, sequels
from .retries import Sent
from .service import Service
from .words import Words, is_opening

SESSIONS_READ = 8
"""For the references of one request."""


class Said(NamedTuple):
    role: str
    """`user`, `assistant`, `reference`, or `step` for a call or an answer."""
    text: str
    stem: str | None
    """That of the response which it came from."""


class Replay(Protocol):
    """A request's input. All that is asked of it is about its history."""

    @property
    def stem(self) -> str | None: ...
    @property
    def said(self) -> list[Said]: ...
    @property
    def moves(self) -> list[str]: ...
    def with_last_exchange(self) -> Self: ...
    def without_last_response(self) -> Self: ...


@dataclass(frozen=True)
class Origin:
    session: Session
    record: Record
    is_sure: bool = True

    @property
    def address(self) -> Address:
        return Address(self.session.key, self.record.turn, facts(self.record)["id"])

    @property
    def is_kept(self) -> bool:
        return self.record.turn in self.session.head.checkpoints


class Placed(NamedTuple):
    origin: Origin | None
    """With none, the history is imported as text."""
    begins_again: bool = False
    """The last exchange is not to be had, so the agent does it again, and is told how far it got."""
    is_lost: bool = False
    """The history led to a response that cannot be gone on from."""


@dataclass(frozen=True)
class Replays:
    service: Service
    user: str
    agent: str | None
    """Another's responses are not gone on from, so their history is imported as text."""
    sent: Sent
    words: Words | None
    """None if a history with no ids is never found."""

    async def place(self, given: Replay, answers: Answers, has_prompt: bool) -> Placed:
        origin = await self._find(given)
        if has_prompt and not origin and await self._is_unsaved(given.stem):
            # These may be the items of a resume that failed, and so ended its pause.
            origin = await self._find(given.without_last_response())
            origin = origin if origin and origin.record.ending else None
        if origin:
            fits = origin.is_kept and origin.record.waits != has_prompt
            # To begin its exchange again would ask staff for the same thing twice.
            is_with_staff = origin.is_kept and roles_in(origin.record)
            fits = fits or bool(is_with_staff or await sequels(origin.session, origin.record))
            # A second answer to an approval is refused there, and must never run as text.
            if fits or answers.decisions or self.sent.ran_in(origin.session.head):
                return Placed(origin)
        is_pause, before = bool(answers.results or (origin and origin.record.paused)), None
        if is_pause or (not origin and await self._is_unsaved(given.stem)):
            before = await self._find(given.with_last_exchange())
            before = before if before and before.is_kept and not before.record.waits else None
        again = bool(is_pause or before)
        return Placed(before, again, again or bool(origin or given.stem))

    async def read(self, stems: Sequence[str]) -> dict[str, Origin]:
        wanted: dict[Key, set[int]] = {}
        for address in filter(None, (Address.of(self.user, stem) for stem in stems)):
            wanted.setdefault(address.key, set()).add(address.turn)
        found = {}
        for key in list(wanted)[:SESSIONS_READ]:
            with suppress(NoSessionError):
                session = await self.service.sessions.read(key)
                for record in await readable(session, wanted[key]):
                    found[facts(record).get("stem")] = Origin(session, record)
        return {stem: found[stem] for stem in stems if stem in found}

    async def _find(self, given: Replay) -> Origin | None:
        stem, words = given.stem, self.words
        if stem or any(each.role == "reference" for each in given.said):
            words = None
        with suppress(NoSessionError):
            for origin in (await self.read([stem] if stem else [])).values():
                is_own = self.service.turns.roster.owns(self.agent, origin.session.head)
                return origin if is_own and await _agrees(origin, given.said) else None
            if words and (found := await words.find(given.moves, self.sent)):
                for record in await readable(found.session, [found.entry.turn]):
                    return Origin(found.session, record, found.is_sure)
        return None

    async def _is_unsaved(self, stem: str | None) -> bool:
        """Whether these are the items of a turn that failed, in a session that is still there."""
        if not (stem and (address := Address.of(self.user, stem))) or await self.read([stem]):
            return False
        session = await self.service.sessions.find(address.key)
        return bool(session and not is_deleted(session, address.turn))


async def remember(words: Words, session: HeldSession, record: Record, moves: list[str]) -> None:
    """Let a later request find this turn by its words."""
    if not record.paused:
        replies = [(moves.pop() if len(moves) % 2 == 0 else "") + record.text]
        words.note(session.head, record, moves, replies)
        await words.point(session.key.session_id, moves, replies)


def fingerprint(said: Sequence[Said]) -> str:
    spoken = (each for each in said if each.role != "step")
    return digest(json.dumps([e.stem if e.role == "reference" else e.text for e in spoken]))


async def check_ending(session: Session, parent: Record, given: Replay) -> None:
    """Beside a parent that is named, a history is left out. So it must be the stored one."""
    said = [each for each in given.said if each.role != "step"]
    if not said or (given.stem and given.stem == facts(parent).get("stem")):
        return
    is_alike = said[-1].role == "assistant" and parent.text.strip().endswith(said[-1].text.strip())
    if not is_alike or await is_opening(session, parent.turn, given.moves):
        raise ApiError(
            "invalid_request",
            "input: the server has this conversation's history, and these earlier "
            "messages are not its end. Send only the new ones.",
        )


async def _agrees(origin: Origin, history: Sequence[Said]) -> bool:
    """A client may leave out the oldest exchanges. If it changed more, the history is its own."""
    stem, records = facts(origin.record)["stem"], [origin.record]
    latest = [each for each in history if each.stem == stem]
    if fingerprint([e for e in history if e.stem != stem]) != facts(origin.record)["sent"]:
        records, latest = await origin.session.conversation(origin.record.turn), [*history]
        named = {each.stem for each in history}
        kept = [facts(r)["stem"] in named for r in records if r.text and "stem" in facts(r)]
        if kept != sorted(kept):
            return False
    seeds = [message for record in records for message in record.seed]
    prompts = [m.content for m in seeds if m.role == "user"] + [r.prompt or "" for r in records]
    replies = [m.content for m in seeds if m.role == "assistant"] + [r.text for r in records]
    # Where a filter changed a reply, the client may hold what was streamed.
    filtered = any(gap[2] == "replace" for r in records for gap in facts(r).get("gaps", ()))
    asked, answered = "\n\n".join(["", *prompts, ""]), "".join(replies)
    in_asked = in_answered = 0
    for role, text, _ in latest:
        if text and role == "user":
            in_asked = asked.find(f"\n\n{text}\n\n", in_asked)
        elif text and not filtered:
            in_answered = answered.find(text.strip(), in_answered)
        if min(in_asked, in_answered) < 0:
            return False
    return True
