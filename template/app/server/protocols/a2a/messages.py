"""Reads a client's message as a prompt, or as answers to a pause."""

import json
from typing import Any

from a2a.types import Message, Part, SendMessageRequest
from a2a.utils.errors import InvalidParamsError
from google.protobuf.json_format import MessageToDict, SerializeToJsonError
from google.protobuf.struct_pb2 import Struct, Value

from ...core.events import Answers, Decision, Prompt, Text
from ...core.files import File
from ...sessions.formats import Record
from ...turns import spoken
from ...web.requests import digest, validate
from ...web.routes.schemas import Invocation


def fingerprint(sent: SendMessageRequest) -> str:
    """A repeat has the same id and content. An id that comes with other content is a new message."""
    content = _as_dict(sent.message) | {"contextId": None}
    return digest(json.dumps([content, metadata(sent)], sort_keys=True))


def metadata(sent: SendMessageRequest) -> dict[str, Any]:
    merged: dict[str, Any] = _json(sent.metadata) | _json(sent.message.metadata)
    return merged


def prompt(message: Message) -> Prompt:
    parts = [_read(part) for part in message.parts]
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


def answers(paused: Record, message: Message, said: Prompt) -> Answers | None:
    """What any other message says to a pause. None if it is about something else."""
    data = _data(message)
    if len(message.parts) == len(data) == 1 and all(map(paused.is_question, paused.approvals)):
        return Answers(dict.fromkeys(paused.approvals, Decision(True, answer=data[0])))
    return spoken.answers(paused, said)


def objection(paused: Record, said: Prompt) -> Answers:
    """A message that names the task and is no answer. The model hears it as the reason."""
    if said.files:
        raise InvalidParamsError(
            "The task waits for an answer, which cannot hold a file. Answer first, or send the "
            "file with no taskId."
        )
    return Answers(dict.fromkeys(paused.approvals, Decision(False, reason=said.text)))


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


def _read(part: Part) -> Text | File:
    match part.WhichOneof("content"):
        case "text":
            return Text(part.text)
        case "data":
            return Text(json.dumps(_json(part.data), ensure_ascii=False, sort_keys=True))
        case "raw":
            return File.of(part.filename, part.media_type, part.raw)
        case "url" if part.url.lower().startswith("data:"):
            return File.decode(part.filename, part.media_type, part.url)
        case "url":
            raise InvalidParamsError("Send a file's bytes, or a data: URL. No URL is fetched.")
    raise InvalidParamsError("message.parts: each needs one of text, raw, url and data.")
