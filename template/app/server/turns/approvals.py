"""Matches a request with what a paused turn is waiting for."""

from app.server.errors import ApiError
from app.server.sessions.formats import Head, Record
from app.server.sessions.views import HeldSession
from app.server.turns.turn import TurnInput

REMEMBERED_APPROVALS = 64  # an older one is still refused, as unknown


def refuse_used(head: Head, request: TurnInput) -> None:
    if request.approvals.keys() & head.used_approvals:
        raise ApiError("approval_used", "This approval was already answered. Send a new prompt.")


def match_answers(paused: Record | None, request: TurnInput) -> dict[str, bool | str]:
    """The answers by call id. Raises unless the request answers exactly what is waiting."""
    approvals = paused.approvals if paused else {}
    client_calls = {call.id for call in paused.client_calls} if paused else set()
    if request.approvals.keys() - approvals.keys() or request.client_results.keys() - client_calls:
        raise ApiError(
            "approval_unknown",
            "The session is not waiting for this answer. GET /sessions/{id} lists its approvals.",
        )
    missing = approvals.keys() - request.approvals.keys()
    results = request.client_results
    if request.approvals and not (results or request.client_tools):  # as on /invocations
        results = dict.fromkeys(client_calls, "The client did not run this tool.")
    if request.prompt is None:
        missing |= client_calls - results.keys()
    if missing:
        raise ApiError(
            "approval_pending",
            "The session is paused. Answer all that it waits for in one request; missing: "
            + ", ".join(sorted(missing)),
        )
    decisions = {approvals[name].id: approved for name, approved in request.approvals.items()}
    return {**decisions, **results}


async def spend(session: HeldSession, paused: Record, began_at: int) -> None:
    """Save the session as it was before the pause, so that no failure can run a tool twice."""
    head = session.head
    head.used_approvals = [*head.used_approvals[-REMEMBERED_APPROVALS:], *paused.approvals]
    if head.tip == paused.turn:
        head.tip = began_at
    session.drop_checkpoint(paused.turn)
    await session.save({}, release=False)
