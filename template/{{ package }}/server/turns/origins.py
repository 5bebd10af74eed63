"""What a turn goes on from: a checkpoint's snapshot, or else text."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..core.events import TextMessage, ToolCall
from ..sessions import transcript
from ..sessions.formats import Record
from ..sessions.snapshots import ExpiredStateError, Snapshot, Snapshots
from ..sessions.views import HeldSession

RECOVERED = (
    "This session's saved state could not be read, so it goes on from the text of its "
    "transcript. What its tools had stored is gone."
)


@dataclass(frozen=True)
class Origin:
    turn: int
    began_at: int
    """The last completed turn, which a dropped pause falls back to."""
    snapshot: Snapshot
    """A private copy."""
    snapshots: Snapshots
    seed: Sequence[TextMessage] = ()
    pause: Record | None = None
    settled: Sequence[tuple[ToolCall, str]] = ()
    """The calls of a pause that ended unfinished, with their results."""
    warnings: Sequence[str] = ()


async def load(
    session: HeldSession, turn: int, framework: str, seed: Sequence[TextMessage] = ()
) -> Origin:
    """Raises UnreadableStateError. `seed` counts only at turn 0."""
    origin, checkpoint = _empty(session, turn, framework), session.head.checkpoints[turn]
    if not turn:
        return replace(origin, seed=transcript.as_seed(seed))
    if not checkpoint.size:  # its snapshot had gone when the turns after it were erased
        return await from_text(session, turn, framework)
    try:
        origin = replace(origin, snapshot=await origin.snapshots.load(turn, framework))
    except ExpiredStateError:
        return await from_text(session, turn, framework)
    if not (checkpoint.paused or turn in session.head.endings):
        return origin
    [record] = await session.records([turn])
    if record.expired:
        return await from_text(session, turn, framework)
    if ending := record.ending:
        return replace(origin, settled=[(call, ending.results[call.id]) for call in ending.calls])
    return replace(origin, pause=record)


async def from_text(session: HeldSession, turn: int, framework: str) -> Origin:
    seed = transcript.as_seed(transcript.plain_text(await session.conversation(turn)))
    warnings = [RECOVERED, *session.warnings]
    return replace(_empty(session, turn, framework), seed=seed, warnings=warnings)


def _empty(session: HeldSession, turn: int, framework: str) -> Origin:
    checkpoint = session.head.checkpoints.get(turn)
    began_at = checkpoint.previous or 0 if checkpoint and checkpoint.paused else turn
    return Origin(turn, began_at, Snapshot(framework), Snapshots(session))
