"""A task, its status and its artifacts, in the protocol's types."""

import base64
import json
from typing import Any

from a2a.types import Artifact, Message, Part, Role, Task, TaskState, TaskStatus
from google.protobuf.json_format import ParseDict  # type: ignore[import-untyped, unused-ignore]
from pydantic.alias_generators import to_camel

from ...conversations.addresses import Address
from ...conversations.tasks import Exchange, facts
from ...sessions import transcript
from ...sessions.formats import Record
from ...sessions.repository import Sessions
from ...turns import spoken

JSON = "application/json"
MAX_DEPTH = 24  # each level is three messages, and protobuf reads 100
DROPPED = "The task's pause was dropped on another protocol, or its answer there failed."
NOT_RUN = "The agent left a call for its client to run, which A2A cannot do: {}."
ENDINGS = {
    "cancelled": TaskState.TASK_STATE_CANCELED,
    "guardrail_tripped": TaskState.TASK_STATE_REJECTED,
}


async def task(sessions: Sessions, exchange: Exchange, with_artifacts: bool = True) -> Task:
    address, records = exchange.address, exchange.records
    shown = Task(id=address.id, context_id=address.key.session_id, status=status(exchange))
    ParseDict(metadata(exchange), shown.metadata)
    for record in records:
        shown.history.extend(_heard(address, record))
        if record.approvals and not (exchange.waits and record is records[-1]):
            shown.history.append(_question(address, record))
        if with_artifacts:
            shown.artifacts.extend(await artifacts(sessions, address, record))
    if exchange.running:
        shown.history.extend(_heard(address, exchange.running))
    return shown


def state(exchange: Exchange) -> TaskState:
    if exchange.running:
        return TaskState.TASK_STATE_WORKING
    if exchange.waits:
        return TaskState.TASK_STATE_INPUT_REQUIRED
    if exchange.failure:
        return ENDINGS.get(exchange.failure.code, TaskState.TASK_STATE_FAILED)
    if exchange.records[-1].approvals:  # its pause is gone, and not by this protocol
        return TaskState.TASK_STATE_CANCELED
    return TaskState.TASK_STATE_COMPLETED


def status(exchange: Exchange) -> TaskStatus:
    address, failure = exchange.address, exchange.failure
    shown = TaskStatus(state=state(exchange))
    shown.timestamp.FromMicroseconds(exchange.at)
    if exchange.waits:
        shown.message.CopyFrom(_question(address, exchange.records[-1]))
    if failure:
        parts = [Part(text=failure.message), *shown.message.parts]
        shown.message.CopyFrom(agent_message(address, f"error-{failure.attempt.id}", parts))
    elif exchange.has_ended and exchange.records[-1].approvals:
        shown.message.CopyFrom(agent_message(address, "dropped", [Part(text=DROPPED)]))
    return shown


def metadata(exchange: Exchange) -> dict[str, Any]:
    """What /invocations would say beside the text, in the protocol's camel case."""
    if failure := exchange.failure:
        calls = [{"tool": call["tool"], "result": call["result"]} for call in failure.tool_calls]
        return {"error": {"code": failure.code, "message": failure.message, "toolCalls": calls}}
    if exchange.running:
        return {}
    last = exchange.records[-1]
    warnings = [*last.warnings, *(NOT_RUN.format(call.tool) for call in last.client_calls)]
    usage = {to_camel(name): count for name, count in vars(last.usage).items()}
    found = {"turn": last.turn, "finishReason": last.finish_reason, "usage": usage}
    return found | {"warnings": warnings} if warnings else found


async def artifacts(sessions: Sessions, address: Address, record: Record) -> list[Artifact]:
    found = [reply(record.turn, record.text)] if record.text else []
    if record.output is not None and not isinstance(record.output, str):
        found.append(_artifact("output", record.turn, [data_part(record.output)]))
    elif record.output and record.output not in record.text:
        found.append(_artifact("output", record.turn, [Part(text=record.output)]))
    if record.tool_files:
        session = await sessions.read(address.key)
        stored = await session.files(file.id for file in record.tool_files)
        parts = [
            Part(raw=base64.b64decode(media.data), filename=file.name, media_type=file.media_type)
            for file in record.tool_files
            if (media := stored.get(file.id))
        ]
        found.append(_artifact("files", record.turn, parts))
    return found


def reply(turn: int, text: str) -> Artifact:
    return _artifact("reply", turn, [Part(text=text)])


def agent_message(address: Address, name: str, parts: list[Part]) -> Message:
    return _message(address, f"{address.id}-{name}", Role.ROLE_AGENT, parts)


def data_part(value: Any) -> Part:
    """As JSON text, if protobuf would round one of its numbers or refuse its depth."""
    if not _fits(value, MAX_DEPTH):
        return Part(text=json.dumps(value, ensure_ascii=False), media_type=JSON)
    part = Part(media_type=JSON)
    ParseDict(value, part.data)
    return part


def _fits(value: Any, depth: int) -> bool:
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return depth > 0 and all(_fits(item, depth - 1) for item in items)
    return not isinstance(value, int) or abs(value) <= 2**53


def _artifact(name: str, turn: int, parts: list[Part]) -> Artifact:
    return Artifact(artifact_id=f"{name}-{turn}", name=name, parts=parts)


def _question(address: Address, record: Record) -> Message:
    approvals = data_part({"approvals": transcript.approvals(record)})
    parts = [Part(text=spoken.question(record).strip("\n")), approvals]
    return agent_message(address, f"question-{record.turn}", parts)


def _heard(address: Address, record: Record) -> list[Message]:
    """Nothing for an answer that came by another protocol."""
    text = record.prompt or facts(record).get("said")
    parts = [Part(text=text)] if text else []
    parts += [data_part(transcript.listed(record.files))] if record.files else []
    return [_message(address, facts(record)["message"], Role.ROLE_USER, parts)] if parts else []


def _message(address: Address, message_id: str, role: Role, parts: list[Part]) -> Message:
    context_id = address.key.session_id
    return Message(
        message_id=message_id, task_id=address.id, context_id=context_id, role=role, parts=parts
    )
