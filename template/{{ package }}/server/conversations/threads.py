"""Finds where an AG-UI client's transcript meets the session, and so what in it is new.

Only user messages are compared. Each turn's record notes the ids of those that it took. A turn of
another protocol has none, so a client that loads it gets ids that are made from the record.
"""

import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import pairwise, takewhile
from typing import Any, Self, cast

from ..core.errors import ApiError, UnreadableStateError
from ..sessions.formats import Head, Record
from ..sessions.snapshots import Snapshots
from ..sessions.views import HeldSession, Session
from ..stores.contract import Key
from ..turns.watching import Ended, Followed, Watcher
from .refusals import Refusals
from .retries import Sent

NOTES = "ag_ui"
REFUSED = "ag_ui_refused"
"""Where format 2 has a thread's refused messages."""
LOADED = "saved-turn-"


@dataclass(frozen=True)
class Message:
    index: int
    id: str
    role: str
    text: str = ""
    fingerprint: str = ""
    followed_by: object = None
    """Of a loaded message. It tells a turn that was removed from one that was never seen."""


@dataclass(frozen=True)
class Position:
    parent: int
    """The turn to go on from."""
    asked: Sequence[Message]
    """The messages that make the prompt."""
    imported: Sequence[Message] = ()
    last_prompt: str | None = None
    """That of the session's last turn, if this would take it over again."""
    left_out: Sequence[Message] = ()
    is_tip: bool = True
    """Whether `parent` is the last turn of its branch."""
    switched: bool = False
    """The session was on another branch."""

    @property
    def prompt(self) -> str:
        # A client keeps a message whose run failed, and its user may have typed it again.
        return "\n\n".join(dict.fromkeys(message.text for message in self.asked))

    @property
    def unanswered(self) -> set[str]:
        """The fingerprints of imported messages that got no reply, so may have been refused."""
        before_user = [first for first, second in pairwise(self.imported) if second.role == "user"]
        return {message.fingerprint for message in _from_user(before_user)}

    def without(self, refused: set[str]) -> Self:
        """Less the messages with these fingerprints. The newest may be a retry, so it stays."""
        earlier = _from_user([*self.imported, *self.asked[:-1]]) if refused else []
        left_out = [message for message in earlier if message.fingerprint in refused]
        imported, skips = [], False
        for message in self.imported:  # also the part of a reply that such a message got
            skips = message in left_out if message.role == "user" else skips
            if not skips:
                imported.append(message)
        asked = [message for message in self.asked if message not in left_out]
        return replace(self, asked=asked, imported=imported, left_out=left_out)


def remember(session: Session, position: Position) -> dict[str, list[str]]:
    """Returns the notes for the turn's record. The head's are saved only if the turn is."""
    taken = _from_user([*position.imported, *position.left_out, *position.asked])
    ids, head = [message.id for message in taken], session.head
    head.notes[NOTES] = sorted({*head.notes.get(NOTES, ()), *map(_checksum, ids)})
    return {NOTES: ids}


def prompt_id(record: Record) -> str:
    noted: list[str] = record.notes.get(NOTES, [])
    return noted[-1] if noted else _made_id(record)


def seed_ids(record: Record) -> list[str]:
    return [f"{_made_id(record)}-{index}" for index, _ in enumerate(record.seed)]


async def look(watcher: Watcher, key: Key) -> tuple[Session, list[Record], Followed | None]:
    """The session, its saved conversation, and the turn that is running after that."""
    while (session := await watcher.look(key)).head.running:
        turn = await watcher.join(key)
        if not isinstance(turn, Ended) and turn.record.attempt == session.head.running.id:
            return session, await session.conversation(turn.record.parent), turn
    return session, await session.conversation(session.head.tip), None


async def shared_state(session: Session, framework: str) -> dict[str, Any]:
    with suppress(UnreadableStateError):  # which a turn reports
        if tip := session.head.tip:  # loading needs no lease
            return (await Snapshots(cast(HeldSession, session)).load(tip, framework)).shared
    return {}


def has_answered(session: Session, sent: Sent | None) -> bool:
    return bool(sent and sent.answered_by(session.head))


async def pause(session: Session) -> tuple[Record, bool]:
    """The turn that waits, or an empty one, and whether the last run was stopped."""
    head = session.head
    [paused] = await session.records([head.tip]) if head.paused else [Record()]
    return paused, bool(head.last_error and head.last_error.code == "cancelled")


async def place(
    session: Session,
    messages: Sequence[Message],
    refusals: Refusals,
    suspects: set[str],
    saves: bool,
) -> Position:
    """In a session that is held. It goes without the messages that were refused, or may have been."""
    head = session.head
    position = await _locate(session, messages) if saves else _aside(messages)
    if saves and (tip := await _branch_of(session, position.asked)) != head.tip:
        # From the tip, the messages of that branch would look new, and run again.
        if tip not in head.checkpoints:
            message = "The thread has gone on from an earlier message elsewhere. Load it again."
            raise ApiError("rewind_unavailable", message)
        head.tip = tip
        position = replace(await _locate(session, messages), switched=True)
    if len(position.asked) > 1 or not position.parent:
        refused = {*await refusals.known(), *head.notes.get(REFUSED, ()), *suspects}
        position = position.without(refused)
    refusals.sent = [message.fingerprint for message in position.asked]
    return replace(position, is_tip=position.parent == head.tip)


def _aside(messages: Sequence[Message]) -> Position:
    """The last message alone, as a question about the rest. One that was stopped must not run."""
    earlier, asked = _split(messages)
    return Position(0, asked[-1:], earlier)


async def _branch_of(session: Session, asked: Sequence[Message]) -> int:
    """The last turn of the branch that has these messages. Another tab may have left it."""
    head = session.head
    taken = set(head.notes.get(NOTES, ()))
    known = [each.id for each in asked if _checksum(each.id) in taken]
    path = await session.conversation(head.tip) if known else []
    known = [name for name in known if not any(name in r.notes.get(NOTES, ()) for r in path)]
    records = await session.records(head.turns()) if known else []
    for name in reversed(known):
        last = Record()
        for record in records:
            resumes_it = last.turn and record.parent == last.turn and record.prompt is None
            if resumes_it or name in record.notes.get(NOTES, ()):
                last = record
        was_dropped = last.waits and last.turn not in head.checkpoints
        if last.turn and not was_dropped:
            return last.turn
    return head.tip


async def _locate(session: Session, messages: Sequence[Message]) -> Position:
    users, tip = _from_user(messages), session.head.tip
    if users and (position := await _by_id(session, messages)):
        return position
    earlier, asked = _split(messages)
    if not tip:
        return Position(0, asked, earlier)
    if any(message.role == "assistant" for message in messages):
        return await _by_text(session, users) or Position(tip, asked)
    return Position(tip, asked)  # a client that sends only its newest message


async def _by_id(session: Session, messages: Sequence[Message]) -> Position | None:
    """Walk back to the newest turn that the client has. As a rule, that is the last one."""
    users, head = _from_user(messages), session.head
    places = {message.id: index for index, message in enumerate(users)}
    # The checksums spare a client that sends only new messages a walk through the whole session.
    is_new = set(head.notes.get(NOTES, ())).isdisjoint(map(_checksum, places))
    if is_new and not any(name.startswith(LOADED) for name in places):
        return None
    seen = [message.followed_by for message in users]
    turn = parent = head.tip
    while turn:
        [record] = await session.records([turn])
        noted, seeds = record.notes.get(NOTES, []), seed_ids(record)
        ids = [*seeds, *(noted or [_made_id(record)])]
        if found := sorted(places[name] for name in ids if name in places):
            following = users[found[-1] + 1 :] if ids[-1] in places else []
            if following and not _is_failed_edit(head, record, users[found[-1]], messages):
                return Position(parent, following)
            is_last = parent == head.tip
            if record.seed:
                earlier, asked = _split(messages)
                old = [message for message in asked[:-1] if message.id in seeds]
                return _again(record, asked[len(old) :], is_last, [*earlier, *old])
            return _again(record, users[min(found) :], is_last)
        if noted or ids[-1] in seen:  # the client had this turn, and has removed it
            parent = record.parent
        turn = record.parent
    return None


async def _by_text(session: Session, users: list[Message]) -> Position | None:
    """For a client that read the session from /sessions and gave its messages ids of its own."""
    records = await session.conversation(session.head.tip)
    prompts = [record for record in records if record.prompt is not None]
    pairs = zip(prompts, users, strict=False)
    same = len(list(takewhile(lambda pair: pair[0].prompt == pair[1].text, pairs)))
    if not same:
        return None
    if same == len(users):
        return _again(prompts[same - 1], users[-1:], same == len(prompts))
    return Position(prompts[same].parent if prompts[same:] else session.head.tip, users[same:])


def _is_failed_edit(
    head: Head, record: Record, message: Message, messages: Sequence[Message]
) -> bool:
    """A known message with new text, whose run failed or was stopped, and the user wrote on."""
    failed = head.last_error.notes.get(NOTES, ()) if head.last_error else ()
    changed = f"\n\n{message.text}\n\n" not in f"\n\n{record.prompt}\n\n"
    return changed and (
        message.id in failed or messages[messages.index(message) + 1].role == "user"
    )


def _again(
    record: Record, asked: list[Message], is_last: bool, imported: Sequence[Message] = ()
) -> Position:
    """Take a turn over again, with its prompt edited or not."""
    return Position(record.parent, asked, imported, record.prompt if is_last else None)


def _split(messages: Sequence[Message]) -> tuple[Sequence[Message], list[Message]]:
    """What came before the last user messages, and those. What follows them is a failed reply."""
    end = max((n for n, message in enumerate(messages, 1) if message.role == "user"), default=0)
    start = max((n for n, m in enumerate(messages[:end], 1) if m.role == "assistant"), default=0)
    return messages[:start], _from_user(messages[start:end])


def _from_user(messages: Sequence[Message]) -> list[Message]:
    return [message for message in messages if message.role == "user"]


def _made_id(record: Record) -> str:
    """With the attempt, since a failed turn's number is used again."""
    return f"{LOADED}{record.turn}-{record.attempt}"


def _checksum(message_id: str) -> int:
    return zlib.crc32(message_id.encode())
