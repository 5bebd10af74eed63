"""Remembers which of a user's messages were refused, so that later turns can go without them.

A chat that names no session has none until a turn is saved, so the digests are kept by user.
Each names the sessions that it was sent in, and goes when one of them is deleted.
"""

from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing, suppress

from ...core.errors import ApiError
from ...core.events import Prompt
from ...sessions.leases import Sessions
from ...sessions.pointers import REFUSED, REFUSED_IN
from ...stores.contract import POINTERS, Key
from ...turns.turn import Turn
from ...web.requests import digest
from ..refused import LASTING

REMEMBERED = 256
SESSIONS_EACH = 8
CODES = LASTING | {"unsupported_media_type", "too_large"}


class Refusals:
    def __init__(self, sessions: Sessions, user: str) -> None:
        self._sessions, self._key = sessions, Key(user, REFUSED, POINTERS)
        self._sent: list[str] = []
        self._left_out: dict[str, list[str]] = {}
        """By digest, the sessions that it is known to have been sent in."""

    async def sift(self, messages: Sequence[Prompt | None]) -> list[bool]:
        """Which of the new user messages to send. None is one whose files cannot be read."""
        marks = [digest(message.text) if message else None for message in messages]
        entry = await self._sessions.find(self._key) if len(marks) > 1 else None
        notes = entry.head.notes if entry else {}
        refused = {None, *notes.get(REFUSED, ())}
        kept = [mark not in refused or n == len(marks) for n, mark in enumerate(marks, 1)]
        self._sent = [mark for mark, keep in zip(marks, kept, strict=True) if mark and keep]
        sent_in = notes.get(REFUSED_IN, {})
        self._left_out = {mark: sent_in.get(mark, []) for mark in marks if mark and mark in refused}
        return kept

    async def note(self, turn: Turn) -> None:
        """Call it before the client hears how the turn has ended."""
        session_id = turn.key.session_id
        marks = [mark for mark, known in self._left_out.items() if session_id not in known]
        if turn.error:
            marks = [*marks, *self._sent] if turn.error.code in CODES else []
            self._sent = []
        self._left_out = {}
        if marks:
            with suppress(ApiError):  # the next turn will try again
                await self._add(marks, session_id)

    async def _add(self, marks: list[str], session_id: str) -> None:
        async with self._sessions.hold(self._key) as entry:
            notes = entry.head.notes
            known = [*dict.fromkeys([*notes.get(REFUSED, ()), *marks])][-REMEMBERED:]
            sent_in = notes.get(REFUSED_IN, {})
            for mark in marks:
                sent_in[mark] = [*dict.fromkeys([session_id, *sent_in.get(mark, ())])][
                    :SESSIONS_EACH
                ]
            notes[REFUSED] = known
            notes[REFUSED_IN] = {mark: sent_in[mark] for mark in known if mark in sent_in}
            await entry.save({}, release=True)

    async def noting(
        self, turn: Turn, frames: AsyncGenerator[bytes, None]
    ) -> AsyncGenerator[bytes, None]:
        async with aclosing(frames):
            async for frame in frames:
                await self.note(turn)
                yield frame
