"""A client keeps a message whose turn failed, and sends it again with every later one.

So those that were refused are remembered, and later turns go without them. A first turn that fails
leaves no session, so the digests are kept apart. Each names the sessions that it was sent in, and
goes when one of them is deleted.
"""

from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing, suppress

from ..core.errors import ApiError
from ..core.events import Prompt
from ..providers.refusals import UnexplainedError
from ..sessions.formats import digest
from ..sessions.repository import Sessions
from ..sessions.values import Value
from ..stores.contract import POINTERS, Key
from ..turns.turn import Turn
from .pointers import REFUSED, REFUSED_IN, beside

LEFT_OUT = "An earlier message that was refused is left out, so the agent does not see it."
ABOUT_FILES = {"unsupported_media_type", "too_large", "session_full"}
LASTING = {"context_overflow", "guardrail_tripped", *ABOUT_FILES}
"""Errors that the same message would meet again."""
REMEMBERED = 256
SESSIONS_EACH = 8


class Refusals:
    def __init__(self, sessions: Sessions, user: str, thread: str | None = None) -> None:
        """Without a thread they are the user's, for chats that may name no session."""
        self._values = sessions.values
        self._key = beside(Key(user, thread)) if thread else Key(user, REFUSED, POINTERS)
        self.sent: list[str] = []
        """The digests of the messages that the turn is asked."""
        self._left_out: dict[str, list[str]] = {}

    async def known(self) -> dict[str, list[str]]:
        """By digest, the sessions that it is known to have been sent in."""
        return _read(await self._values.get(self._key))

    async def sift(self, messages: Sequence[Prompt | None]) -> list[bool]:
        """Which of the new user messages to send. None is one whose files cannot be read."""
        marks = [digest(message.text) if message else "" for message in messages]
        refused = await self.known() if len(marks) > 1 else {}
        kept = [bool(mark) and mark not in refused for mark in marks[:-1]] + [True] * bool(marks)
        self.sent = [mark for mark, keep in zip(marks, kept, strict=True) if mark and keep]
        self._left_out = {mark: refused[mark] for mark in marks if mark in refused}
        return kept

    async def note(self, turn: Turn) -> None:
        """Call it before the client hears how the turn has ended."""
        session_id = turn.key.session_id
        marks = [mark for mark, known in self._left_out.items() if session_id not in known]
        if isinstance(turn.error, UnexplainedError):  # it may be an overflow in unknown words
            marks, self.sent = [*marks, *self.sent[:-1]], []  # those have now failed twice
        elif turn.error:
            marks = [*marks, *self.sent] if turn.error.code in LASTING else []
            self.sent = []
        self._left_out = {}

        def add(value: Value | None) -> Value:
            refused = _read(value)
            for mark in marks:
                sent_in = dict.fromkeys([session_id, *refused.get(mark, ())])
                refused[mark] = [*sent_in][:SESSIONS_EACH]
            kept = [*refused][-REMEMBERED:]
            return {REFUSED: kept, REFUSED_IN: {m: refused[m] for m in kept if refused[m]}}

        if marks:
            with suppress(ApiError):  # the next turn will try again
                await self._values.update(self._key, add)

    async def noting(
        self, turn: Turn, frames: AsyncGenerator[bytes, None]
    ) -> AsyncGenerator[bytes, None]:
        async with aclosing(frames):
            async for frame in frames:
                await self.note(turn)
                yield frame


def _read(value: Value | None) -> dict[str, list[str]]:
    value = value or {}
    marks = value.get(REFUSED) or value.get("ag_ui", ())  # a thread's, as format 2 names them
    return {mark: value.get(REFUSED_IN, {}).get(mark, []) for mark in marks}
