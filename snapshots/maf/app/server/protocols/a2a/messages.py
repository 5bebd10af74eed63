"""Reads a client's message as a prompt, or as answers to a pause."""

import json
from typing import Any

from a2a.types import Message, Part, SendMessageRequest
from a2a.utils.errors import InvalidParamsError
from google.protobuf.json_format import MessageToDict, SerializeToJsonError  # type: ignore[import-untyped, unused-ignore]
from google.protobuf.struct_pb2 import Struct, Value  # type: ignore[import-untyped, unused-ignore]

from ...conversations.deliveries import Letter
from ...core.events import Answers, Decision, Prompt, Text
from ...core.files import File
from ...sessions.formats import digest
from ...stores.contract import is_valid_id
from ...turns.reading import Reader
from ...web.requests import checked_session_id, validate
from ...web.routes.schemas import Invocation


async def letter(sent: SendMessageRequest, agent: str | None, reader: Reader) -> Letter:
    message = sent.message
    if not is_valid_id(message.message_id):
        raise InvalidParamsError("message.messageId: send 1 to 256 printable characters.")
    said, decided = await prompt(message, reader), decisions(message)
    context = _json(sent.metadata) | _json(message.metadata)
    # A repeat has the same id and content. With other content, or to another agent, it is new.
    meaning = json.dumps([_as_dict(message) | {"contextId": None}, context], sort_keys=True)
    return Letter(
        id=message.message_id,
        digest=digest(meaning + (agent or "")),
        task_id=message.task_id,
        session_id=message.context_id and checked_session_id(message.context_id),
        said=said,
        decisions=decided,
        data=_data(message),
        parts=len(message.parts),
        context=context,
        agent=agent,
    )


async def prompt(message: Message, reader: Reader) -> Prompt:
    parts = [await _read(part, reader) for part in message.parts]
    parts = [part for part in parts if isinstance(part, File) or part.text.strip()]
    if not parts:
        raise InvalidParamsError("message.parts: send text that is not blank, data or a file.")
    return Prompt(parts)


def decisions(message: Message) -> Answers | None:
    """From a data part that holds only `approvals`, in the form that /invocations takes."""
    for data in _data(message):
        if isinstance(data, dict) and data.keys() == {"approvals"} and data["approvals"]:
            return Answers(
                {
                    it.id: Decision(it.approved is not False, it.arguments, it.reason, it.answer)
                    for it in validate(Invocation, data).approvals or ()
                }
            )
    return None


def _data(message: Message) -> list[Any]:
    return [_json(part.data) for part in message.parts if part.HasField("data")]


def _json(value: Struct | Value) -> Any:
    # Protobuf has only floats, so a tool would get 3.0 for 3.
    text = json.dumps(_as_dict(value))
    return json.loads(text, parse_float=lambda n: int(n[:-2]) if n.endswith(".0") else float(n))


def _as_dict(value: Message | Struct | Value) -> Any:
    try:
        return MessageToDict(value)
    except (ValueError, SerializeToJsonError):
        raise InvalidParamsError("A number in the data or the metadata is too large.") from None


async def _read(part: Part, reader: Reader) -> Text | File:
    match part.WhichOneof("content"):
        case "text":
            return Text(part.text)
        case "data":
            return Text(json.dumps(_json(part.data), ensure_ascii=False, sort_keys=True))
        case "raw":
            return await reader.read(part.filename, part.media_type, part.raw)
        case "url" if part.url.lower().startswith("data:"):
            return await reader.read(part.filename, part.media_type, part.url)
        case "url":
            raise InvalidParamsError("Send a file's bytes, or a data: URL. No URL is fetched.")
    raise InvalidParamsError("message.parts: each needs one of text, raw, url and data.")
