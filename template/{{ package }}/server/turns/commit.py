"""The last part of a turn: saves its record and snapshot, and decides which snapshots stay."""

from collections.abc import AsyncIterator, Iterable
from contextlib import AsyncExitStack, asynccontextmanager

from ..core.errors import ApiError, SessionFullError
from ..sessions import transcript
from ..sessions.formats import Checkpoint, encode, record_name, snapshot_name
from ..sessions.views import HeldSession
from .values import Feature, Finished


async def commit(session: HeldSession, finished: Finished) -> None:
    prepared, record, head = finished.prepared, finished.record, session.head
    request, origin = prepared.request, prepared.origin
    for feature in prepared.features:
        await feature.before_commit(session, finished)
    if not request.save:
        return
    try:
        body = finished.snapshot.dump()
    except (TypeError, ValueError) as error:
        message = f"The turn was not saved, since session state must be JSON: {error}."
        raise ApiError("turn_failed", message) from error
    head.title = head.title_or(transcript.title(record))
    head.turn = record.turn
    if request.moves_tip:
        head.tip = record.turn
    if request.idempotency:
        head.remember(*request.idempotency)
    checkpoint = Checkpoint(previous=origin.began_at, paused=record.paused)
    snapshot = origin.snapshots.add(record.turn, checkpoint, body)
    prepared.attachments.commit()
    spare = _prune(session, finished)
    async with saving(session, prepared.features):
        parts = {record_name(record.turn): encode(record), snapshot_name(record.turn): snapshot}
        while True:
            try:
                await session.save(parts, release=True)
                break
            except SessionFullError:  # old snapshots give way before a turn is refused
                if not spare:
                    raise
                session.drop_checkpoint(spare.pop(0))
    origin.snapshots.remember()


@asynccontextmanager
async def saving(session: HeldSession, features: Iterable[Feature]) -> AsyncIterator[None]:
    async with AsyncExitStack() as stack:
        for feature in features:
            await stack.enter_async_context(feature.around_save(session))
        yield


def _prune(session: HeldSession, finished: Finished) -> list[int]:
    """Drops the snapshots that nobody wants. Returns those that only a feature wants."""
    head, features = session.head, finished.prepared.features
    needed = head.with_fallbacks({head.turn, head.tip})
    wanted = dict.fromkeys(turn for each in features for turn in each.checkpoints(head, finished))
    for turn in head.checkpoints.keys() - needed - wanted.keys():
        session.drop_checkpoint(turn)
    return [turn for turn in wanted if turn not in needed]
