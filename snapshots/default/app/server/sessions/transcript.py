"""A conversation in one shape for every framework."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

from ..core.errors import ApiError
from ..core.events import Text, TextMessage, ToolCall, ToolResult
from .formats import Attachment, Record, describe_call
from .outline import outline
from .views import Session
from .waiting import Waiting, roles_in

TITLE_LENGTH = 80


def reply(record: Record, session_id: str) -> dict[str, Any]:
    """What the caller of a turn gets."""
    answered = [(call, result) for call, result in record.calls() if result is not None]
    text = record.text
    fields = {
        "result": text,
        "output": None if record.paused else text if record.output is None else record.output,
        "session_id": session_id,
        "turn": record.turn,
        "status": "paused" if record.paused else "completed",
        "finish_reason": record.finish_reason,
        "tool_calls": [describe_call(call, result=result) for call, result in answered],
        "approvals": approvals(record),
        "usage": vars(record.usage),
    } | listed(record.tool_files)
    return fields | {"warnings": record.warnings} if record.warnings else fields


async def of_session(
    session: Session, resuming: int = 0, limit: int | None = None, before: int | None = None
) -> dict[str, Any]:
    """`resuming` is a paused turn that is being answered, whose `ending` is not final."""
    tip, most = resuming or session.head.tip, limit or session.head.turn
    if before and session.head.is_erased(before):
        raise ApiError("invalid_request", "before: that turn has been deleted. Start without it.")
    later = await session.records([before, tip]) if before and before <= tip else []
    path = await session.conversation(later[0].parent if later else tip, most + 1)
    records = path[1:] if len(path) > most else standing_alone(path)
    if records and records[-1].turn == resuming:
        records[-1].ending = None
    last, asked = [*records, *later][-1:], []
    if last and not (resuming or last[0].ending):
        asked = approvals(last[0], await Waiting.read(session, last[0]))
    fields = {
        "session_id": session.key.session_id,
        "turn": session.head.turn,
        "messages": _as_they_ran(records, later[0].resumed if later else []),
        "turns": [outline(record) for record in records],
        "approvals": asked,
    }
    if limit or before:
        fields["next"] = records[0].turn if len(path) > most else None
    return fields | {"warnings": session.warnings} if session.warnings else fields


def _as_they_ran(records: list[Record], resumed: list[ToolCall]) -> list[dict[str, Any]]:
    """Their messages. An approver may have changed a call, also in the turn after these."""
    shown: list[dict[str, Any]] = []
    calls: dict[str, dict[str, Any]] = {}

    def amend(ran: list[ToolCall]) -> None:
        for call in ran:
            calls.get(call.id, {}).update(describe_call(call))

    for record in records:
        amend(record.resumed)
        shown += (added := messages(record))
        calls |= {call["id"]: call for message in added for call in message.get("tool_calls", ())}
        amend(record.ending.calls if record.ending else [])
    amend(resumed)
    return shown


def standing_alone(records: list[Record]) -> list[Record]:
    """If the turn that paused has expired, the one that resumed it shows its calls."""
    if not (records and (first := records[0]).resumed):
        return records
    changes = {"events": [*first.resumed, *first.events], "resumed": [], "shape": []}
    return [first.model_copy(update=changes), *records[1:]]


def messages(record: Record) -> list[dict[str, Any]]:
    found: list[dict[str, Any]] = [{"role": m.role, "content": m.content} for m in record.seed]
    if record.prompt is not None:
        found.append({"role": "user", "content": record.prompt} | listed(record.files))
    reply: dict[str, Any] | None = None
    unnamed = record.tool_files
    for event in (*record.events, *(record.ending.shown() if record.ending else ())):
        if isinstance(event, ToolResult):
            found.append({"role": "tool", "content": event.result, "tool_call_id": event.id})
            found[-1] |= listed(named := [it for it in record.tool_files if it.id in event.result])
            unnamed = [file for file in unnamed if file not in named]
            reply = None
            continue
        if reply is None:
            reply = {"role": "assistant", "content": ""}
            found.append(reply)
        if isinstance(event, Text):
            reply["content"] += event.text
        else:
            reply.setdefault("tool_calls", []).append(describe_call(event))
    if unnamed:  # by any result, so they go with the turn's last message
        if not found or found[-1]["role"] == "user":
            found.append({"role": "assistant", "content": ""})
        found[-1].setdefault("files", []).extend(listed(unnamed)["files"])
    return [message | {"turn": record.turn} for message in found]


def listed(files: list[Attachment]) -> dict[str, Any]:
    return {"files": [file.model_dump() for file in files]} if files else {}


def approvals(record: Record, waiting: Waiting | None = None) -> list[dict[str, Any]]:
    """With `waiting`, only those that are still open."""
    found, roles = [], waiting.roles if waiting else roles_in(record)
    for approval, call in record.approvals.items():
        if waiting and approval in waiting.decisions:
            continue
        found.append(describe_call(call, id=approval, kind="approval"))
        if approval in roles:
            found[-1]["role"] = roles[approval]
        if record.is_question(approval):
            question = record.questions.get(approval, call.arguments)
            found[-1] |= {"kind": "question", "question": question}
    return found


def iso_time(microseconds: int) -> str:
    return datetime.fromtimestamp(microseconds / 1e6, UTC).isoformat().replace("+00:00", "Z")


def title(record: Record) -> str:
    first = record.seed[0].content if record.seed else record.prompt
    first = first or ", ".join(file.name for file in record.files)
    return " ".join(first[: TITLE_LENGTH * 4].split())[:TITLE_LENGTH]


def plain_text(records: Iterable[Record]) -> list[TextMessage]:
    return [
        TextMessage(message["role"], message["content"])
        for record in records
        for message in messages(record)
        if message["role"] != "tool"
    ]


def as_seed(history: Iterable[TextMessage]) -> list[TextMessage]:
    """History that any provider accepts: nothing blank, the user first, one reply at a time."""
    seed: list[TextMessage] = []
    for message in history:
        if not message.content.strip() or (message.role == "assistant" and not seed):
            continue
        if message.role == "assistant" == seed[-1].role:
            message = TextMessage("assistant", f"{seed.pop().content}\n\n{message.content}")
        seed.append(message)
    return seed
