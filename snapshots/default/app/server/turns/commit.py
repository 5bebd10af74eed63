"""The last part of a turn: saves its record and snapshot, and decides which snapshots stay."""

from collections.abc import AsyncIterator, Iterable
from contextlib import AsyncExitStack, asynccontextmanager, suppress

from ..core.errors import ApiError, SessionFullError
from ..sessions import transcript
from ..sessions.formats import Checkpoint, Head, Record, encode, record_name, snapshot_name
from ..sessions.views import HeldSession
from .values import Feature, Finished


async def commit(session: HeldSession, finished: Finished, depth: int) -> None:
    """`depth` is how many earlier snapshots the session keeps."""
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
    snapshot = origin.snapshots.add(record.turn, checkpoint, body, keeps_older=depth > 0)
    prepared.attachments.commit()
    _prune(session, max(depth, record.paused), request.branch, record)
    async with saving(session, prepared.features):
        parts = {record_name(record.turn): encode(record), snapshot_name(record.turn): snapshot}
        await _save(session, parts)
    origin.snapshots.remember()


@asynccontextmanager
async def saving(session: HeldSession, features: Iterable[Feature]) -> AsyncIterator[None]:
    async with AsyncExitStack() as stack:
        for feature in features:
            await stack.enter_async_context(feature.around_save(session))
        yield


def _prune(session: HeldSession, depth: int, keep_branches: bool, record: Record) -> None:
    """Keep the new snapshot and `depth` before it."""
    head = session.head
    line = head.ancestry(head.turn)
    keep = {*line[: depth + 1], *head.ancestry(head.tip)[: depth + 1]}
    if keep_branches:
        answered = {record.parent} - {head.checkpoints[head.turn].previous}
        keep |= head.checkpoints.keys() - line - answered
    for turn in head.checkpoints.keys() - _with_fallbacks(head, keep):
        session.drop_checkpoint(turn)


async def _save(session: HeldSession, parts: dict[str, bytes]) -> None:
    """Old snapshots give way before a turn is refused."""
    head = session.head
    paused = {turn for turn, checkpoint in head.checkpoints.items() if checkpoint.paused}
    waiting = _with_fallbacks(head, paused)
    needed = head.links(head.turn)  # by the new snapshot, so dropping them frees next to nothing

    def worth(turn: int) -> tuple[int, ...]:
        """Pauses on other branches go last, each just before the turn that it falls back to."""
        if turn in paused:
            return 2, head.checkpoints[turn].previous or 0, 0
        return (2, turn, 1) if turn in waiting else (turn in needed, turn)

    spare = head.checkpoints.keys() - _with_fallbacks(head, {head.turn, head.tip})
    for turn in sorted(spare, key=worth):
        with suppress(SessionFullError):
            return await session.save(parts, release=True)
        session.drop_checkpoint(turn)
    await session.save(parts, release=True)


def _with_fallbacks(head: Head, turns: set[int]) -> set[int]:
    """A pause whose resume fails falls back to the turn that its exchange began from."""
    paused = (head.checkpoints[turn] for turn in turns if head.checkpoints[turn].paused)
    return turns | {checkpoint.previous or 0 for checkpoint in paused}
