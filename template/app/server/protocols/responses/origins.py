"""Finds the stored response that a replayed history ends with."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeGuard

from ...core.errors import ApiError, NoSessionError
from ...sessions.formats import Record
from ...sessions.leases import Sessions
from ...sessions.views import HeldSession, Session
from ...stores.contract import Key
from ...turns.turn import Turn
from ...web.requests import digest
from .. import replays
from . import stored
from .inputs import Input, is_user, moves, stem_of, text_of
from .listing import input_items, output_items
from .schemas import Item, Message, Replayed, parse_item
from .stored import facts

GONE = "[This reply is no longer stored.]"
SESSIONS_READ = 8
"""For the references of one request."""


@dataclass(frozen=True)
class Origin:
    session: Session
    record: Record

    @property
    def address(self) -> stored.Address:
        return stored.Address(self.session.key, self.record.turn, facts(self.record)["id"])

    @property
    def is_kept(self) -> bool:
        return self.record.turn in self.session.head.checkpoints


@dataclass(frozen=True)
class Origins:
    sessions: Sessions
    user: str
    scope: str | None
    """What must be the same for a history with no ids to be found by its words. None: it never is."""
    rules: str | None

    async def find(self, given: Input) -> Origin | None:
        with suppress(NoSessionError):
            if stem := given.stem:
                for origin in (await self._read([stem])).values():
                    return origin if await _agrees(origin, given.history) else None
            elif self.scope and given.history and not any(map(is_reference, given.history)):
                said = moves(given.history)
                found = await replays.find(self.sessions, self.user, said, self.scope, self.rules)
                if found:
                    for record in await stored.readable(found[0], [found[1].turn]):
                        return Origin(found[0], record)
        return None

    async def ended_before(self, given: Input) -> Origin | None:
        """If the history ends with the items of a resume that failed, the pause that it ended."""
        if not await self.is_unsaved(given.stem):
            return None
        items = [item for item in given.items if stem_of(item) != given.stem]
        origin = await self.find(Input.of(items))
        return origin if origin and origin.record.ending else None

    async def is_unsaved(self, stem: str | None) -> bool:
        """Whether these are the items of a turn that failed, in a session that is still there."""
        if not (stem and (place := stored.place(stem))) or await self._read([stem]):
            return False
        session = await self.sessions.find(Key(self.user, place[0]))
        return bool(session and not stored.is_deleted(session.head, place[1]))

    async def remember(self, given: Input, turn: Turn, session: HeldSession) -> None:
        """Let a later request find this turn by its words, unless the client keeps ids."""
        keeps_ids = any(
            stem_of(item) for item in given.items if isinstance(item, Message) or is_reference(item)
        )
        if self.scope and not keeps_ids and not turn.record.paused:
            said = moves(given.items)
            reply = (said.pop() if len(said) % 2 == 0 else "") + turn.record.text
            await replays.remember(
                self.sessions, turn, session, said, [reply], self.scope, self.rules
            )

    async def resolve(self, items: Sequence[Item]) -> list[Item]:
        """With each reference replaced by the item that it names."""
        stems = []
        for index, item in enumerate(items):
            if is_reference(item):
                if not (stem := stored.stem_in(item.id)):
                    message = f"input.{index}.id: no item can be found by this id. Send the item."
                    raise ApiError("invalid_request", message)
                stems.append(stem)
        known = {
            item["id"]: item
            for origin in (await self._read(stems[::-1])).values()
            for item in (*input_items(origin.record), *output_items(origin.record))
        }
        resolved: list[Item] = []
        seen = set()  # or a small request could ask for any amount of text
        for item in items:
            if not is_reference(item):
                resolved.append(item)
            elif item.id not in seen:
                seen.add(item.id)
                if item.id in known:
                    resolved.append(parse_item(0, known[item.id]))
                elif str(item.id).startswith("msg_"):
                    resolved.append(Message(role="assistant", content=GONE))
        return resolved

    async def _read(self, stems: Sequence[str]) -> dict[str, Origin]:
        wanted: dict[str, set[int]] = {}
        for session_id, turn in filter(None, map(stored.place, stems)):
            wanted.setdefault(session_id, set()).add(turn)
        found = {}
        for session_id in list(wanted)[:SESSIONS_READ]:
            with suppress(NoSessionError):
                session = await self.sessions.read(Key(self.user, session_id))
                for record in await stored.readable(session, wanted[session_id]):
                    found[facts(record).get("stem")] = Origin(session, record)
        return {stem: found[stem] for stem in stems if stem in found}


def is_reference(item: Item) -> TypeGuard[Replayed]:
    return item.type == "item_reference"


def fingerprint(items: Sequence[Item]) -> str:
    said = [text_of(i.content) if isinstance(i, Message) else stem_of(i) for i in _said(items)]
    return digest(json.dumps(said))


def ends_with(given: Input, parent: Record) -> bool:
    """Whether the history, if it has any words, ends with this turn's reply."""
    said = _said(given.history)
    if not said or (given.stem and given.stem == facts(parent).get("stem")):
        return True
    if not isinstance(last := said[-1], Message) or last.role != "assistant":
        return False
    return parent.text.strip().endswith(text_of(last.content).strip())


def _said(items: Sequence[Item]) -> list[Item]:
    """What the user and the agent said, and the references that may stand for it."""
    return [
        item
        for item in items
        if is_reference(item) or (isinstance(item, Message) and item.role in ("user", "assistant"))
    ]


async def _agrees(origin: Origin, history: Sequence[Item]) -> bool:
    """A client may leave out the oldest exchanges. If it changed more, the history is its own."""
    stem, records = facts(origin.record)["stem"], [origin.record]
    latest = [item for item in history if stem_of(item) == stem]
    earlier = [item for item in history if stem_of(item) != stem]
    if fingerprint(earlier) != facts(origin.record)["sent"]:
        records, latest = await origin.session.conversation(origin.record.turn), [*history]
        named = set(map(stem_of, history))
        kept = [facts(r)["stem"] in named for r in records if r.text and "stem" in facts(r)]
        if kept != sorted(kept):
            return False
    seeds = [message for record in records for message in record.seed]
    prompts = [m.content for m in seeds if m.role == "user"] + [r.prompt or "" for r in records]
    replies = [m.content for m in seeds if m.role == "assistant"] + [r.text for r in records]
    # Where a filter changed a reply, the client may hold what was streamed.
    filtered = any(gap[2] == "replace" for r in records for gap in facts(r).get("gaps", ()))
    asked, answered = "\n\n".join(["", *prompts, ""]), "".join(replies)
    places = {"user": 0, "assistant": 0}
    for item in latest:
        if isinstance(item, Message) and item.role in places and (text := text_of(item.content)):
            if is_user(item):
                places["user"] = asked.find(f"\n\n{text}\n\n", places["user"])
            elif not filtered:
                places["assistant"] = answered.find(text.strip(), places["assistant"])
            if places[item.role] < 0:
                return False
    return True
