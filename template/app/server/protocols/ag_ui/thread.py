"""Finds where a client's transcript meets the session, and so what in it is new.

Only user messages are compared. Each turn's record notes the ids of those that it took. A turn of
another protocol has none, so a client that loads it gets ids that are made from the record.
"""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, takewhile
from typing import Self

from ag_ui.core import Message, UserMessage

from ...core.events import TextMessage
from ...core.files import File
from ...sessions.formats import Head, Record
from ...sessions.views import Session
from ...web.requests import digest
from ..attachments import NOT_SHOWN
from .parts import file_parts, flattened, text_of

NOTES = "ag_ui"
LOADED = "saved-turn-"
FOLLOWED_BY = "followedBy"
"""In a loaded message's metadata. It tells a turn that was removed from one that was never seen."""


@dataclass(frozen=True)
class Position:
    parent: int
    """The turn to go on from."""
    asked: Sequence[UserMessage]
    """The messages that make the prompt."""
    imported: Sequence[Message] = ()
    last_prompt: str | None = None
    """That of the session's last turn, if this would take it over again."""
    left_out: Sequence[UserMessage] = ()

    @property
    def repeats_last_prompt(self) -> bool:
        # A message with no text is saved with none, or with a note if its files were skipped.
        return self.last_prompt in ((self.prompt,) if self.prompt.strip() else ("", NOT_SHOWN))

    @property
    def prompt(self) -> str:
        # A client keeps a message whose run failed, and its user may have typed it again.
        return "\n\n".join(dict.fromkeys(text_of(message) for message in self.asked))

    @property
    def unanswered(self) -> set[str]:
        """The fingerprints of imported messages that got no reply, so may have been refused."""
        before_user = [first for first, second in pairwise(self.imported) if second.role == "user"]
        return set(map(fingerprint, _from_user(before_user)))

    def seed(self, files: list[File]) -> tuple[list[TextMessage], list[str]]:
        """The imported history, and the names of the files that it loses. The rest join `files`."""
        seed: list[TextMessage] = []
        lost: list[str] = []
        for message in self.imported:
            if message.role == "user" or message.role == "assistant":
                text, names = flattened(message, files if message.role == "user" else None)
                seed.append(TextMessage(message.role, text))
                lost += names
        return seed, lost

    def without(self, refused: set[str]) -> Self:
        """Less the messages with these fingerprints. The newest may be a retry, so it stays."""
        earlier = _from_user([*self.imported, *self.asked[:-1]]) if refused else []
        left_out = [message for message in earlier if fingerprint(message) in refused]
        imported, skips = [], False
        for message in self.imported:  # also the part of a reply that such a message got
            skips = message in left_out if message.role == "user" else skips
            if not skips:
                imported.append(message)
        asked = [message for message in self.asked if message not in left_out]
        return replace(self, asked=asked, imported=imported, left_out=left_out)


def fingerprint(message: UserMessage) -> str:
    sources = (part.source.value for part in file_parts(message))
    return digest(ascii((message.id, text_of(message), *sources)))


def remember(head: Head, position: Position) -> dict[str, list[str]]:
    """Returns the notes for the turn's record. The head's are saved only if the turn is."""
    taken = _from_user([*position.imported, *position.left_out, *position.asked])
    ids = [message.id for message in taken]
    head.notes[NOTES] = sorted({*head.notes.get(NOTES, ()), *map(_checksum, ids)})
    return {NOTES: ids}


def prompt_id(record: Record) -> str:
    noted: list[str] = record.notes.get(NOTES, [])
    return noted[-1] if noted else _made_id(record)


def seed_ids(record: Record) -> list[str]:
    return [f"{_made_id(record)}-{index}" for index, _ in enumerate(record.seed)]


def aside(messages: Sequence[Message]) -> Position:
    """The last message alone, as a question about the rest. One that was stopped must not run."""
    earlier, asked = _split(messages)
    return Position(0, asked[-1:], earlier)


async def branch_of(session: Session, asked: Sequence[UserMessage]) -> int:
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


async def locate(session: Session, messages: Sequence[Message]) -> Position:
    messages = [message for message in messages if message.role not in ("reasoning", "activity")]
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
    seen = [(message.metadata or {}).get(FOLLOWED_BY) for message in users]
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


async def _by_text(session: Session, users: list[UserMessage]) -> Position | None:
    """For a client that read the session from /sessions and gave its messages ids of its own."""
    records = await session.conversation(session.head.tip)
    prompts = [record for record in records if record.prompt is not None]
    pairs = zip(prompts, users, strict=False)
    same = len(list(takewhile(lambda pair: pair[0].prompt == text_of(pair[1]), pairs)))
    if not same:
        return None
    if same == len(users):
        return _again(prompts[same - 1], users[-1:], same == len(prompts))
    return Position(prompts[same].parent if prompts[same:] else session.head.tip, users[same:])


def _is_failed_edit(
    head: Head, record: Record, message: UserMessage, messages: Sequence[Message]
) -> bool:
    """A known message with new text, whose run failed or was stopped, and the user wrote on."""
    failed = head.last_error.notes.get(NOTES, ()) if head.last_error else ()
    changed = f"\n\n{text_of(message)}\n\n" not in f"\n\n{record.prompt}\n\n"
    return changed and (
        message.id in failed or messages[messages.index(message) + 1].role == "user"
    )


def _again(
    record: Record, asked: list[UserMessage], is_last: bool, imported: Sequence[Message] = ()
) -> Position:
    """Take a turn over again, with its prompt edited or not."""
    return Position(record.parent, asked, imported, record.prompt if is_last else None)


def _split(messages: Sequence[Message]) -> tuple[Sequence[Message], list[UserMessage]]:
    """What came before the last user messages, and those. What follows them is a failed reply."""
    end = max((n for n, message in enumerate(messages, 1) if message.role == "user"), default=0)
    start = max((n for n, m in enumerate(messages[:end], 1) if m.role == "assistant"), default=0)
    return messages[:start], _from_user(messages[start:end])


def _from_user(messages: Sequence[Message]) -> list[UserMessage]:
    return [message for message in messages if isinstance(message, UserMessage)]


def _made_id(record: Record) -> str:
    """With the attempt, since a failed turn's number is used again."""
    return f"{LOADED}{record.turn}-{record.attempt}"


def _checksum(message_id: str) -> int:
    return zlib.crc32(message_id.encode())
