"""A response as it stands, and as numbered events, whichever process runs its turn."""

from collections.abc import AsyncGenerator, Iterable
from contextlib import aclosing

from ...conversations.responses import facts, is_background
from ...core.errors import ApiError
from ...core.events import Event
from ...sessions.outline import TENTATIVE
from ...turns.turn import Turn
from ...turns.watching import Ended, Followed
from ...web.replies import KEEPALIVE, data_frame
from ...web.routes.schemas import Json
from ..openai.errors import problem
from .drafts import Drafts
from .output import Output, final_response
from .replay import restored

FAILURE_NUMBER = 1_000_000_000
"""A failed turn's events are not kept, so its ending needs a number above any that it had used."""


class Numbering:
    def __init__(self, after: int = -1) -> None:
        self.next = 0
        self._after = after

    def encode(self, events: Iterable[Json]) -> bytes:
        """An event that only holds a place takes its number, and is not sent."""
        frames = []
        for event in events:
            if self.next > self._after and "" not in (event.get("delta"), event.get("progress")):
                data = data_frame(event | {"sequence_number": self.next})
                frames.append(b"event: %b\n%b" % (event["type"].encode(), data))
            self.next += 1
        return b"".join(frames)


def current_response(turn: Followed, request_id: str) -> Json:
    if not turn.error:
        is_saved = isinstance(turn, Ended)
        return (
            final_response(turn.record) if is_saved else Output(turn.record).response("in_progress")
        )
    if turn.error.code == "cancelled" and is_background(turn.record):
        return Output(turn.record).response("cancelled")
    return Output(turn.record).response("failed", problem(turn.error, request_id))


async def own_frames(turn: Turn) -> AsyncGenerator[bytes, None]:
    """For the request that waits for the turn."""
    try:
        while not turn.began:  # the response has no id until the turn has its session
            yield KEEPALIVE
            await turn.accepted()
    except ApiError as error:
        yield Numbering().encode([_error_event(problem(error, turn.request_id))])
        return
    async for frame in frames(Ended(turn.record) if turn.replayed else turn, turn.request_id):
        yield frame


async def frames(turn: Followed, request_id: str, after: int = -1) -> AsyncGenerator[bytes, None]:
    output, numbers = Output(turn.record), Numbering(after)
    is_held = facts(turn.record).get("held")  # as stored in format 2: text after its calls
    begun = output.response("in_progress")
    yield numbers.encode(
        {"type": f"response.{step}", "response": begun} for step in ("created", "in_progress")
    )
    seen: list[Event] = []
    drafts = Drafts(is_tentative=TENTATIVE in turn.record.notes)
    async for batch in turn.follow():
        start = len(seen)
        for position, event in batch:
            if position == len(seen) + len(drafts.held):  # past a gap, they are a saved turn's
                seen += drafts.settled(event)
        shown = [] if is_held else seen[start:]
        yield numbers.encode(made for event in shown for made in output.add(event)) or KEEPALIVE
    if turn.error:
        numbers.next = FAILURE_NUMBER if is_background(turn.record) else numbers.next
        failed = {"type": "response.failed", "response": current_response(turn, request_id)}
        yield numbers.encode([_error_event(problem(turn.error, request_id)), failed])
        return
    rest = restored(turn.record, seen)[0 if is_held else len(seen) :]
    yield numbers.encode(made for event in rest for made in output.add(event))
    yield numbers.encode(output.end(turn.record))
    response = final_response(turn.record, seen)
    yield numbers.encode([{"type": f"response.{response['status']}", "response": response}])


async def with_done(events: AsyncGenerator[bytes, None]) -> AsyncGenerator[bytes, None]:
    async with aclosing(events):
        async for frame in events:
            yield frame
    yield b"data: [DONE]\n\n"


def _error_event(failure: Json) -> Json:
    # OpenAI documents the flat fields, but its SDK raises only for the nested ones.
    return {**failure, "type": "error", "error": failure}
