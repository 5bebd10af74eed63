"""The items that a response was made from, worked out from its session's transcript."""

from collections.abc import Sequence

from ...conversations.replays import Replays
from ...conversations.responses import NOTES, facts, is_deleted
from ...core.errors import ApiError
from ...sessions.formats import Record
from ...sessions.views import Session
from ...web.routes.schemas import Json
from .ids import stem_in
from .inputs import is_reference
from .output import final_response, stem_for, text_part
from .schemas import Item, Message, parse_item

GONE = "[This reply is no longer stored.]"


async def all_input(session: Session, record: Record) -> list[Json]:
    """With the turns that led to it, less those that were deleted."""
    items = []
    for earlier in await session.conversation(record.parent):
        if not is_deleted(session, earlier.turn):
            if not facts(earlier):  # a turn of another protocol
                noted = {"id": f"{earlier.turn}", "echo": {}, "given": [], "mcp": True}
                earlier.notes[NOTES] = noted
            items += [*input_items(earlier), *output_items(earlier)]
    return items + input_items(record)


async def resolve(replays: Replays, items: Sequence[Item]) -> list[Item]:
    """With each reference replaced by the item that it names."""
    stems = []
    for index, item in enumerate(items):
        if is_reference(item):
            if not (stem := stem_in(item.id)):
                message = f"input.{index}.id: no item can be found by this id. Send the item."
                raise ApiError("invalid_request", message)
            stems.append(stem)
    known = {
        item["id"]: item
        for origin in (await replays.read(stems[::-1])).values()
        for item in (*input_items(origin.record), *output_items(origin.record))
    }
    resolved: list[Item] = []
    seen = set()  # or a small request could ask for any amount of text
    for item in items:
        if not is_reference(item):
            resolved.append(item)
        elif item.id not in seen:
            seen.add(item.id)
            if item.id in known:
                resolved.append(parse_item(0, known[item.id]))
            elif str(item.id).startswith("msg_"):
                resolved.append(Message(role="assistant", content=GONE))
    return resolved


def output_items(record: Record) -> list[Json]:
    items: list[Json] = final_response(record)["output"]
    return items


def input_items(record: Record) -> list[Json]:
    items = [_message(message.role, message.content) for message in record.seed]
    if record.prompt is not None:
        items.append(_message("user", record.prompt))
        for file in record.files:
            kind = "input_image" if file.media_type.startswith("image/") else "input_file"
            part = {"type": kind, "file_id": file.id, "filename": file.name, "detail": "auto"}
            items[-1]["content"].append(part)
    noted = facts(record)
    for approval, _, approve in noted.get("decisions", ()):
        answer = {"approval_request_id": approval, "approve": approve}
        items.append({"type": "mcp_approval_response", **answer})
    given = noted.get("given", ())
    call_ids = dict(zip(given, noted.get("given_as", given), strict=True))
    for call, result in record.calls():
        if call.id in call_ids and result is not None:
            answer = {"call_id": call_ids.pop(call.id), "output": result, "status": "completed"}
            items.append({"type": "function_call_output", **answer})
    return [{"id": f"in_{stem_for(record)}_{n}", **item} for n, item in enumerate(items)]


def page(items: list[Json], after: str | None, limit: str, order: str) -> Json:
    if order not in ("asc", "desc"):
        raise ApiError("invalid_request", "order: send asc or desc.")
    if limit not in map(str, range(1, 101)):
        raise ApiError("invalid_request", "limit: send a number from 1 to 100.")
    items = items if order == "asc" else items[::-1]
    ids = [None, *(item["id"] for item in items)]
    if after not in ids:
        raise ApiError("invalid_request", "after: the list has no item with this id.")
    rest = items[ids.index(after) :]
    data = rest[: int(limit)]
    first, last = (data[0]["id"], data[-1]["id"]) if data else (None, None)
    more = len(rest) > len(data)
    return {"object": "list", "data": data, "first_id": first, "last_id": last, "has_more": more}


def _message(role: str, text: str) -> Json:
    part = {"type": "input_text", "text": text} if role == "user" else text_part(text)
    return {"type": "message", "role": role, "status": "completed", "content": [part] * bool(text)}
