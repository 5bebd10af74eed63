"""A turn as the server's own stream, and the ids with which a reader takes it up again."""

import re
from collections.abc import AsyncGenerator
from typing import Any, NamedTuple, Self

from ...core.errors import ApiError
from ...core.events import Replace, Text
from ...sessions import transcript
from ...sessions.formats import Record
from ...turns import spoken
from ...turns.watching import Followed
from ..replies import KEEPALIVE, data_frame, particulars

END = "end"


class Cursor(NamedTuple):
    """It names the attempt too, since a failed turn's number is used again."""

    turn: int
    attempt: str
    place: str

    @classmethod
    def parse(cls, text: str) -> Self:
        if found := re.fullmatch(rf"(\d{{1,9}})\.(\w*)\.(-?\d{{1,9}}|{END})", text, re.ASCII):
            return cls(int(found[1]), found[2], found[3])
        raise ApiError("invalid_request", "Last-Event-ID: send the id of a frame.")


async def frames(
    turn: Followed,
    session_id: str,
    request_id: str,
    after: Cursor | None = None,
    asks: bool = False,
) -> AsyncGenerator[bytes, None]:
    """With `asks`, a pause ends with its question as text."""
    position = 0
    if after and after.attempt == turn.record.attempt:
        position = int(after.place) + 1
    elif after and after.place != END:  # what the reader has is of a turn that failed
        yield _frame(turn.record, -1, vars(Replace("")))
    async for batch in turn.follow(position):
        values = ((n, event.text if isinstance(event, Text) else vars(event)) for n, event in batch)
        yield b"".join(_frame(turn.record, n, value) for n, value in values) or KEEPALIVE
    if error := turn.error:
        last: dict[str, Any] = {"type": "error", "code": error.code, "error": error.message}
        last |= particulars(error, request_id)
    else:
        last = {"type": "done", **reply(turn.record, session_id, asks)}
        if asks and turn.record.approvals:
            yield data_frame(spoken.question(turn.record))
    yield _frame(turn.record, END, last)


def reply(record: Record, session_id: str, asks: bool) -> dict[str, Any]:
    fields = transcript.reply(record, session_id)
    return fields | {"result": record.text + spoken.question(record)} if asks else fields


def _frame(record: Record, place: int | str, value: Any) -> bytes:
    return f"id: {record.turn}.{record.attempt}.{place}\n".encode() + data_frame(value)
