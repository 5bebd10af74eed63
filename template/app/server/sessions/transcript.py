"""A conversation in one shape for every framework."""

from collections.abc import Iterable
from typing import Any

from app.server.events import Text, TextMessage, ToolResult
from app.server.sessions.formats import Record, describe_call
from app.server.sessions.views import Session


async def of_session(session: Session) -> dict[str, Any]:
    records = await session.conversation(session.head.tip)
    return {
        "session_id": session.key.session_id,
        "turn": session.head.turn,
        "messages": [message for record in records for message in messages(record)],
        "approvals": approvals(records[-1]) if records else [],
    }


def messages(record: Record) -> list[dict[str, Any]]:
    found: list[dict[str, Any]] = [{"role": m.role, "content": m.content} for m in record.seed]
    if record.prompt is not None:
        found.append({"role": "user", "content": record.prompt})
    reply: dict[str, Any] | None = None
    for event in record.events:
        if isinstance(event, ToolResult):
            found.append({"role": "tool", "content": event.result, "tool_call_id": event.id})
            reply = None
            continue
        if reply is None:
            reply = {"role": "assistant", "content": ""}
            found.append(reply)
        if isinstance(event, Text):
            reply["content"] += event.text
        else:
            reply.setdefault("tool_calls", []).append(describe_call(event))
    return [message | {"turn": record.turn} for message in found]


def approvals(record: Record) -> list[dict[str, Any]]:
    return [describe_call(call, id=approval) for approval, call in record.approvals.items()]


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
