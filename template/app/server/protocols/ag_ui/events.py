"""A turn as AG-UI events."""

import json
import uuid
from collections.abc import Iterator

from ag_ui import core as ag

from app.server.errors import ApiError
from app.server.events import Event, Text, ToolCall, ToolResult
from app.server.sessions.formats import Record
from app.server.web.replies import data_frame

DECISION = {
    "type": "object",
    "properties": {"approved": {"type": "boolean"}},
    "required": ["approved"],
}


class Messages:
    """Groups a turn's events into messages. Ids are never reused: a client would append to one."""

    def __init__(self, from_client: set[str]) -> None:
        self._from_client = from_client
        self._reply_id = str(uuid.uuid4())
        self._in_text = False

    def add(self, event: Event) -> Iterator[ag.BaseEvent]:
        if isinstance(event, Text):
            if not self._in_text:
                self._reply_id, self._in_text = str(uuid.uuid4()), True
                yield ag.TextMessageStartEvent(message_id=self._reply_id, role="assistant")
            yield ag.TextMessageContentEvent(message_id=self._reply_id, delta=event.text)
            return
        if not isinstance(event, ToolCall | ToolResult):
            return
        yield from self.close()
        if isinstance(event, ToolCall):
            yield ag.ToolCallStartEvent(
                tool_call_id=event.id, tool_call_name=event.tool, parent_message_id=self._reply_id
            )
            arguments = json.dumps(event.arguments, ensure_ascii=False)
            yield ag.ToolCallArgsEvent(tool_call_id=event.id, delta=arguments)
            yield ag.ToolCallEndEvent(tool_call_id=event.id)
            return
        self._reply_id = str(uuid.uuid4())
        if event.id in self._from_client:
            self._from_client.remove(event.id)
        else:
            yield ag.ToolCallResultEvent(
                message_id=str(uuid.uuid4()), tool_call_id=event.id, content=event.result
            )

    def close(self) -> Iterator[ag.BaseEvent]:
        if self._in_text:
            self._in_text = False
            yield ag.TextMessageEndEvent(message_id=self._reply_id)


def warning(code: str, message: str) -> ag.BaseEvent:
    return ag.CustomEvent(name="warning", value={"code": code, "message": message})


def finished(body: ag.RunAgentInput, records: list[Record]) -> ag.BaseEvent:
    last = records[-1] if records else Record()
    interrupts = [
        ag.Interrupt(
            id=approval,
            reason="tool_call",
            message=f"Allow {call.tool}?",
            tool_call_id=call.id,
            response_schema=DECISION,
        )
        for approval, call in last.approvals.items()
    ]
    pending = [call.id for call in last.client_calls]
    usage = ag.TokenUsage(
        input_tokens=sum(record.usage.input_tokens for record in records),
        output_tokens=sum(record.usage.output_tokens for record in records),
    )
    return ag.RunFinishedEvent(
        thread_id=body.thread_id,
        run_id=body.run_id,
        usage=[usage],
        outcome=ag.RunFinishedInterruptOutcome(interrupts=interrupts)
        if interrupts
        else ag.RunFinishedSuccessOutcome(pending_tool_call_ids=pending or None),
    )


def failed(error: ApiError, request_id: str) -> ag.BaseEvent:
    details = {"requestId": request_id, "toolCalls": error.tool_calls}
    return ag.RunErrorEvent(message=error.message, code=error.code, metadata=details)


def encode(*events: ag.BaseEvent) -> bytes:
    return b"".join(data_frame(event.model_dump(mode="json", by_alias=True)) for event in events)
