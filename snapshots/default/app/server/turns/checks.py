"""What the head alone can say of a request, before anything runs."""

from ..core.errors import (
    ApiError,
    IdempotencyConflictError,
    SessionFullError,
)
from ..core.events import Prompt
from ..core.settings import Settings
from ..sessions.formats import Head
from ..sessions.views import HeldSession
from . import approvals
from .values import TurnRequest


def answered_by(head: Head, request: TurnRequest, background: bool) -> int | None:
    """The turn that has answered this request already."""
    key, digest = request.idempotency or ("", "")
    if key not in head.idempotency:
        if background:
            _refuse_second_attempt(head, key)
        return None
    first_digest, turn = head.idempotency[key]
    if digest != first_digest:
        raise IdempotencyConflictError
    return turn


def check(session: HeldSession, request: TurnRequest, parent: int, settings: Settings) -> None:
    head = session.head
    approvals.refuse_used(head, request.input)
    if request.expect_turn not in (None, head.turn + 1):
        state = f"is at turn {head.turn}" if head.turn else "is new, or was lost or erased"
        raise ApiError(
            "turn_mismatch",
            f"You expected turn {request.expect_turn}, but the session {state}. Read it "
            f"again, or send expect_turn={head.turn + 1} to go on from there.",
        )
    if parent not in head.checkpoints:
        raise ApiError(
            "rewind_unavailable",
            "The session cannot go back to that point: it keeps its last "
            f"{settings.checkpoint_turns} turns (AGENT_CHECKPOINT_TURNS). "
            "GET /sessions/{id} lists them in `from_turns`.",
        )
    prompt = request.input.text if isinstance(request.input, Prompt) else ""
    if prompt and head.fixed_size + 2 * len(prompt) > session.max_bytes:
        raise SessionFullError  # the prompt goes into both the transcript and the snapshot


def _refuse_second_attempt(head: Head, key: str) -> None:
    """Its client may only have lost the 202, and the first attempt's tools may have run."""
    for failure in filter(None, (head.last_error, *head.failed_keys)):
        if failure.attempt.key and failure.attempt.key[0] == key:
            raise failure.as_error()
