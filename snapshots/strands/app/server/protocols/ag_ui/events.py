"""The events that begin and end a run."""

from collections.abc import Iterator

from ag_ui import core as ag

from ...core.errors import ApiError
from ...core.events import Usage
from ...sessions import transcript
from ...sessions.formats import Record
from ...sessions.views import EXPIRED
from ...turns.origins import RECOVERED
from ...web.replies import data_frame
from ...window.request import AS_TEXT, BLOCKED, DROPPED, RESULT_CUT
from .interrupts import interrupts

CODES = {
    EXPIRED: "turns_expired",
    RECOVERED: "state_recovered",
    DROPPED: "turns_dropped",
    RESULT_CUT: "tool_result_cut",
    AS_TEXT: "history_as_text",
    BLOCKED: "turns_blocked",
}
UNFINISHED = {
    "length": ("reply_cut", "The reply was cut off at the model's output limit."),
    "content_filter": ("reply_filtered", "The model provider's filter stopped the reply."),
}


def started(body: ag.RunAgentInput) -> ag.BaseEvent:
    return ag.RunStartedEvent(thread_id=body.thread_id, run_id=body.run_id, protocol_version="1.0")


def warning(code: str, message: str) -> ag.BaseEvent:
    return ag.CustomEvent(name="warning", value={"code": code, "message": message})


def warnings(record: Record) -> Iterator[ag.BaseEvent]:
    for text in record.warnings:
        yield warning(CODES.get(text, "notice"), text)
    if record.finish_reason in UNFINISHED:
        yield warning(*UNFINISHED[record.finish_reason])


def files(*records: Record) -> Iterator[ag.BaseEvent]:
    """Those that tools attached. AG-UI has no place for them in a reply."""
    for record in records:
        if record.tool_files:
            value = {"turn": record.turn} | transcript.listed(record.tool_files)
            yield ag.CustomEvent(name="files", value=value)


def finished(body: ag.RunAgentInput, records: list[Record]) -> ag.BaseEvent:
    last, usage = records[-1] if records else Record(), Usage()
    for record in records:
        usage.add(record.usage)
    return ag.RunFinishedEvent(
        thread_id=body.thread_id,
        run_id=body.run_id,
        result=transcript.reply(last, body.thread_id)["output"] if records else None,
        metadata={"finishReason": last.finish_reason},
        usage=[ag.TokenUsage(**vars(usage))],
        outcome=outcome(last),
    )


def outcome(last: Record) -> ag.RunFinishedInterruptOutcome | ag.RunFinishedSuccessOutcome:
    if last.approvals and last.waits:
        return ag.RunFinishedInterruptOutcome(interrupts=interrupts(last))
    pending = [call.id for call in last.client_calls if last.waits]
    return ag.RunFinishedSuccessOutcome(pending_tool_call_ids=pending or None)


def failed(body: ag.RunAgentInput, error: ApiError, request_id: str) -> ag.BaseEvent:
    details = {"requestId": request_id, "toolCalls": error.tool_calls}
    # Nobody asked for a shutdown's cancel, so the user must be shown it.
    if error.code != "cancelled":
        return ag.RunErrorEvent(message=error.message, code=error.code, metadata=details)
    return ag.RunFinishedEvent(
        thread_id=body.thread_id,
        run_id=body.run_id,
        outcome=ag.RunFinishedCancelledOutcome(),
        metadata=details | {"message": error.message},
    )


def encode(*events: ag.BaseEvent) -> bytes:
    return b"".join(data_frame(event.model_dump(mode="json", by_alias=True)) for event in events)
