"""What a session keeps of a job, so that any process can run it again: its request and steps."""

import json
from dataclasses import replace
from typing import Self

from pydantic import BaseModel, ConfigDict

from ...core.context import Caller
from ...core.errors import ApiError
from ...sessions.envelope import unseal
from ...sessions.formats import Checkpoint, Ending, decode, encode
from ...sessions.snapshots import Snapshot
from ...sessions.views import HeldSession, Session
from ...turns.journal import UNSAVED
from ...turns.values import Prepared, TurnRequest
from ...web.auth import EVERY_ROLE

RUNNING, HANDED_OVER = "job", "job:handed-over"
"""Tags. With the second, nobody need wait for a lease to lapse."""
JOB, STEPS = f"{UNSAVED}job", f"{UNSAVED}step/"


class Job(BaseModel):
    model_config = ConfigDict(
        arbitrary_types_allowed=True,
        ser_json_bytes="base64",
        val_json_bytes="base64",
        ser_json_inf_nan="constants",
    )

    attempt: str
    request: TurnRequest
    roles: list[str] | None
    """None is every role."""
    had_token: bool
    paused: bytes | None = None
    """The snapshot of the pause that it answers. The session's own changes as the calls run."""

    @classmethod
    def of(cls, prepared: Prepared, had_token: bool) -> Self:
        turn, origin = prepared.turn, prepared.origin
        assert not prepared.request.features, "another process could not make them again"
        return cls.model_construct(
            attempt=turn.record.attempt,
            request=replace(prepared.request, parent=origin.turn, agent=prepared.agent.name),
            roles=None if turn.caller.roles is EVERY_ROLE else sorted(turn.caller.roles),
            had_token=had_token or bool(turn.caller.token),
            paused=origin.snapshot.dump() if origin.pause else None,
        )

    @classmethod
    async def read(cls, session: Session) -> Self | None:
        parts = await session.parts(session.head.kept(JOB))
        return decode(cls, parts[JOB]) if parts else None

    def caller(self, user: str) -> Caller:
        return Caller(user, None, EVERY_ROLE if self.roles is None else frozenset(self.roles))

    def dump(self) -> bytes:
        try:
            json.dumps(self.request.context)  # which refuses what would come back as another type
            return encode(self)
        except (TypeError, ValueError):
            message = "A background turn's request is saved, so its context must be JSON."
            raise ApiError("invalid_request", message) from None

    async def rewind(self, session: HeldSession) -> Ending | None:
        """Make the head in memory as the request first found it. Returns what has been saved
        since of the pause that it answers. In the store, that pause stays answered."""
        head, parent = session.head, self.request.parent or 0
        if key := self.request.idempotency and self.request.idempotency[0]:
            head.idempotency.pop(key, None)
            for failure in filter(None, (head.last_error, *head.failed_keys)):
                if failure.attempt.key and failure.attempt.key[0] == key:
                    failure.attempt.key = None
        if not parent:
            head.checkpoints.setdefault(0, Checkpoint())
        if not (self.paused and parent in head.endings and parent in head.checkpoints):
            return None
        [record] = await session.records([parent])
        head.size -= head.endings.pop(parent)
        head.checkpoints[parent].paused = True
        head.used_approvals = [each for each in head.used_approvals if each not in record.approvals]
        return record.ending

    def restore_pause(self, prepared: Prepared, ending: Ending | None) -> None:
        if self.paused and (pause := prepared.origin.pause):
            snapshot, first = prepared.origin.snapshot, Snapshot.parse(self.paused)
            snapshot.state, snapshot.shared = first.state, first.shared
            snapshot.native = first.native
            pause.ending = ending


async def read_steps(session: Session) -> list[bytes]:
    parts = await session.parts(names := session.head.kept(STEPS))
    try:
        return [unseal(parts.get(name)) for name in names]
    except ValueError:  # without one, a tool might run twice
        message = "The turn's saved steps are damaged, so it cannot go on. Its tools may have run."
        raise ApiError("session_corrupt", message) from None


def unlist(session: HeldSession) -> None:
    for tag in (RUNNING, HANDED_OVER):
        session.head.tag(tag, on=False)


def discard(session: HeldSession) -> None:
    unlist(session)
    for name in session.head.kept(UNSAVED):
        session.discard(name)
