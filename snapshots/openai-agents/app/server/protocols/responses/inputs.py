"""Sorts a request's `input` into history, a prompt and answers."""

from collections.abc import Sequence

from app.server.errors import ApiError
from app.server.events import Answers, Decision, Prompt, TextMessage
from app.server.files import File, unsupported
from app.server.protocols.attachments import NOT_SHOWN, as_text
from app.server.protocols.client_tools import client_tool
from app.server.protocols.responses.schemas import (
    ApprovalResponse,
    Content,
    CreateResponse,
    FilePart,
    FunctionOutput,
    Item,
    Message,
    Replayed,
    TextPart,
)
from app.server.turns.request import TurnRequest


def turn_request(body: CreateResponse) -> TurnRequest:
    """What follows the agent's last item is new. The text before it is `seed`."""
    items = (
        [Message(role="user", content=body.input)] if isinstance(body.input, str) else body.input
    )
    start = max((n for n, item in enumerate(items, 1) if _is_from_agent(item)), default=0)
    new = items[start:]
    decisions = [item for item in new if isinstance(item, ApprovalResponse)]
    outputs = [item for item in new if isinstance(item, FunctionOutput)]
    approvals = {item.approval_request_id: _decision(item) for item in decisions}
    results = {item.call_id: _only_text(item.output, "a function's output") for item in outputs}
    said = _said(new, "user")
    prompt = "\n\n".join(map(_text, said))
    files = [_file(part) for content in said for part in _file_parts(content)]
    asks = bool(prompt.strip() or files)
    if len(approvals) + len(results) < len(decisions) + len(outputs):
        raise ApiError("invalid_request", "input: one call is answered twice.")
    if asks == bool(approvals or results):
        raise ApiError(
            "invalid_request",
            "input: end it with either a user message that is not blank, or the answers to the "
            "last response's calls.",
        )
    if approvals and not body.store:  # the approval would be used up, and its outcome lost
        raise ApiError("invalid_request", "store: an answer to an approval must be stored.")
    if body.background and not body.store:
        raise ApiError("invalid_request", "store: a background response must be stored.")
    rules = (_only_text(each, "instructions") for each in _said(items, "system", "developer"))
    instructions = filter(None, [body.instructions, *rules])
    return TurnRequest(
        Prompt.of(prompt, files) if asks else Answers(approvals, results),
        context=body.context,
        instructions="\n\n".join(instructions) or None,
        client_tools=[client_tool(t.name, t.description, t.parameters) for t in body.tools],
        seed=[
            TextMessage(item.role, _as_history(item.content))
            for item in items[:start]
            if isinstance(item, Message) and (item.role == "user" or item.role == "assistant")
        ],
        save=body.store,
        branch=True,
    )


def loses_files(request: TurnRequest) -> bool:
    return any(NOT_SHOWN in message.content for message in request.seed)


def _decision(item: ApprovalResponse) -> Decision:
    if not item.approve and (item.arguments, item.answer) != (None, None):
        raise ApiError(
            "invalid_request", "input: a denial takes a reason, and no arguments or answer."
        )
    return Decision(item.approve, item.arguments, item.reason, item.answer)


def _is_from_agent(item: Item) -> bool:
    return isinstance(item, Replayed) or (isinstance(item, Message) and item.role == "assistant")


def _said(items: Sequence[Item], *roles: str) -> list[Content]:
    return [item.content for item in items if isinstance(item, Message) and item.role in roles]


def _text(content: Content) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(part.text for part in content if isinstance(part, TextPart))


def _file_parts(content: Content) -> list[FilePart]:
    return [] if isinstance(content, str) else [p for p in content if isinstance(p, FilePart)]


def _file(part: FilePart) -> File:
    name = part.filename or part.type.removeprefix("input_")
    url = part.image_url or part.file_url or ""
    if part.file_data is None and url[:5].lower() != "data:":
        raise ApiError(
            "invalid_request",
            f"input: send {name!r:.300} as a data: URL. No other URL is fetched, and there are no "
            "file ids.",
        )
    return File.decode(name, None, part.file_data or url)


def _only_text(content: Content, place: str) -> str:
    files = [_file(part) for part in _file_parts(content)]
    for file in files:
        if file.is_media:
            raise unsupported(file.name, f"only a user message can hold it, not {place}")
    return Prompt.of(_text(content), files).text


def _as_history(content: Content) -> str:
    texts = [_text(content)]
    for part in _file_parts(content):
        try:
            texts.append(as_text(_file(part)))
        except ApiError:
            texts.append(as_text(None))
    return "\n\n".join(filter(None, texts))
