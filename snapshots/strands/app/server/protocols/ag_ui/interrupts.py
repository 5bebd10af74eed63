"""Approvals and questions as interrupts, and the entries of `resume` as their answers."""

from ag_ui.core import Interrupt, ResumeEntry
from pydantic import BaseModel, Field, StrictBool, ValidationError
from pydantic.aliases import AliasChoices

from ...adapters.tool_calls import result_text
from ...core.errors import ApiError
from ...core.events import Decision
from ...sessions.formats import Record
from ...sessions.waiting import roles_in
from ...turns.spoken import waits_for

# Clients offer to edit a call when its schema has `editedArgs`.
DECISION = {
    "type": "object",
    "properties": {
        "approved": {"type": "boolean"},
        "editedArgs": {"type": "object", "description": "Run the call with these instead"},
        "reason": {"type": "string", "description": "Why it was denied, for the model"},
    },
    "required": ["approved"],
}


class Payload(BaseModel, extra="allow"):
    approved: StrictBool
    arguments: dict[str, object] | None = Field(
        default=None, validation_alias=AliasChoices("editedArgs", "arguments")
    )
    reason: str | None = None
    answer: object = None


def interrupts(record: Record) -> list[Interrupt]:
    found, roles = [], roles_in(record)
    for approval, call in record.approvals.items():
        interrupt = Interrupt(id=approval, reason="tool_call", tool_call_id=call.id)
        if record.is_question(approval):
            question = record.questions.get(approval, call.arguments)
            interrupt.reason, interrupt.message = "input_required", result_text(question)
            interrupt.metadata = {"question": question}
        else:
            interrupt.message, interrupt.response_schema = f"Allow {call.tool}?", DECISION
        if role := roles.get(approval):
            interrupt.message = waits_for(call, role)
            interrupt.metadata = (interrupt.metadata or {}) | {"role": role}
        found.append(interrupt)
    return found


def decision(entry: ResumeEntry, paused: Record) -> tuple[Decision, list[str]]:
    """Also returns the payload's fields that have no effect."""
    name, given = entry.interrupt_id, entry.payload
    if entry.status == "cancelled" or isinstance(given, bool):
        return Decision(entry.status != "cancelled" and given is True), []
    # To a question too, {"approved": false} is a no. As an answer it would be a true value.
    if paused.is_question(name) and not (isinstance(given, dict) and "approved" in given):
        if given is None:
            raise ApiError("invalid_request", "resume: a question's payload must be its answer.")
        return Decision(True, answer=given), []
    try:
        said = Payload.model_validate(given)
    except ValidationError:
        raise ApiError(
            "invalid_request",
            'resume: the payload must be {"approved": true or false}, with any "editedArgs" as '
            'an object and any "reason" as text.',
        ) from None
    ignored = [*(said.model_extra or ())]
    if said.approved:
        return Decision(True, said.arguments, answer=said.answer), ignored
    return Decision(False, reason=said.reason), ignored
