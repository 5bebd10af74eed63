"""Matches a request with what a paused turn is waiting for."""

import secrets
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from ..adapters.contract import Outcome
from ..adapters.reply import encodable
from ..core.errors import ApiError
from ..core.events import Answers, Decision, Prompt, ReviewedCall, ToolCall
from ..sessions.formats import Head, Record
from .values import TurnRequest

REMEMBERED_APPROVALS = 64  # an older one is still refused, as unknown
NOT_RUN = "The client did not run this tool."
Schemas = Callable[[str], dict[str, Any] | None]


class UsedError(ApiError):
    def __init__(self) -> None:
        super().__init__("approval_used", "This approval was already answered. Send a new prompt.")


def pause(record: Record, outcome: Outcome, client_tools: set[str]) -> None:
    """Note what the turn waits for."""
    shown = {call.id: call for call, _ in record.calls()}
    for call in (shown[call.id] for call in outcome.waiting):
        if call.tool in client_tools or call.id in outcome.in_client:
            record.client_calls.append(call)
            continue
        record.approvals[approval := f"apr_{secrets.token_hex(12)}"] = call
        if call.id in outcome.questions:
            record.questions[approval] = encodable(outcome.questions[call.id])


def refuse_used(head: Head, given: Prompt | Answers) -> None:
    if isinstance(given, Answers) and given.decisions.keys() & head.used_approvals:
        raise UsedError


def refuse_unknown(paused: Record, given: Answers) -> None:
    client_calls = {call.id for call in paused.client_calls}
    if given.decisions.keys() - paused.approvals.keys() or given.results.keys() - client_calls:
        raise ApiError(
            "approval_unknown",
            "The session is not waiting for this answer. GET /sessions/{id} lists its approvals.",
        )


def match(paused: Record, request: TurnRequest) -> Prompt | Answers:
    """The input, with answers by call id. Raises unless it answers exactly what is waiting."""
    given = request.input
    if isinstance(given, Prompt):  # which may abandon a client's calls, but no approval
        _require(set(paused.approvals), ". The prompt `approve` or `deny` answers all of it.")
        if not request.save:  # to abandon them is a write
            _require({call.id for call in paused.client_calls})
        return given
    decisions, results = given.decisions, given.results
    client_calls = {call.id for call in paused.client_calls}
    refuse_unknown(paused, given)
    if decisions and not (results or request.client_tools):  # as on /invocations
        results = dict.fromkeys(client_calls, NOT_RUN)
    _require((paused.approvals.keys() - decisions.keys()) | (client_calls - results.keys()))
    return Answers({paused.approvals[name].id: said for name, said in decisions.items()}, results)


def resumed(paused: Record, answers: Answers) -> list[ToolCall]:
    """The calls that have no result yet, as their approvers left them."""
    waiting = (call for call, result in paused.calls() if result is None)
    return [_as_decided(call, answers.decisions.get(call.id)) for call in waiting]


def _as_decided(call: ToolCall, said: Decision | None) -> ToolCall:
    """One that pauses again keeps a role's approval, but only for the same arguments."""
    if not said or (said.approved and not said.by and said.arguments in (None, call.arguments)):
        return call
    fields = call.id, call.tool, call.arguments if said.arguments is None else said.arguments
    if not said.by:
        return ToolCall(*fields)
    return ReviewedCall(*fields, role=said.role or "", decided_by=said.by, approved=said.approved)


def still_waiting(paused: Record, missing: Iterable[str], roles: Mapping[str, str]) -> str:
    """Why a pause that needs a role takes no prompt."""
    lines = [
        f"`{paused.approvals[name].tool}` waits for "
        + (f"someone with the role {roles[name]}." if name in roles else f"your answer ({name}).")
        for name in missing
    ]
    return " ".join([*lines, "The prompt `deny` withdraws all of it."])


def check_edits(paused: Record, decisions: Mapping[str, Decision], schemas: Schemas) -> None:
    for approval, decision in decisions.items():
        call, is_question = paused.approvals[approval], paused.is_question(approval)
        if decision.answer is not None and not is_question:
            raise _invalid(approval, "is no question. Send `approved`, with no `answer`")
        if decision.arguments is not None:
            if is_question:
                raise _invalid(approval, "is a question. Send an `answer`, with no `arguments`")
            _check_arguments(approval, decision.arguments, schemas(call.tool) or {})


def mark_used(head: Head, paused: Record) -> None:
    head.used_approvals = [*head.used_approvals[-REMEMBERED_APPROVALS:], *paused.approvals]


def _require(missing: set[str], advice: str = "") -> None:
    if missing:
        raise ApiError(
            "approval_pending",
            "The session is paused. Answer all that it waits for in one request; missing: "
            + ", ".join(sorted(missing))
            + advice,
        )


def _check_arguments(approval: str, arguments: dict[str, Any], schema: dict[str, Any]) -> None:
    # Imported late, since it is slow to import and seldom needed.
    from jsonschema import Draft202012Validator  # type: ignore[import-untyped, unused-ignore]
    from referencing import Registry

    if "properties" in schema:  # frameworks ignore a misspelt name, and use the default
        schema = {"additionalProperties": False} | schema
    # With an empty registry, a `$ref` is never fetched.
    for error in Draft202012Validator(schema, registry=Registry()).iter_errors(arguments):
        raise _invalid(approval, f"has bad arguments at {error.json_path}: {error.message[:300]}")


def _invalid(approval: str, problem: str) -> ApiError:
    return ApiError("invalid_request", f"approvals: {approval} {problem}.")
