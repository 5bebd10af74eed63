"""Sorts a request's `input` into history, a prompt and answers."""

from collections.abc import Sequence

from app.server.errors import ApiError
from app.server.events import Answers, Decision, Prompt, TextMessage
from app.server.protocols.client_tools import client_tool
from app.server.protocols.responses.schemas import (
    ApprovalResponse,
    CreateResponse,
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
    results = {item.call_id: _text(item.output) for item in outputs}
    prompt = "\n\n".join(_said(new, "user"))
    if len(approvals) + len(results) < len(decisions) + len(outputs):
        raise ApiError("invalid_request", "input: one call is answered twice.")
    if bool(prompt.strip()) == bool(approvals or results):
        raise ApiError(
            "invalid_request",
            "input: end it with either a user message that is not blank, or the answers to the "
            "last response's calls.",
        )
    if approvals and not body.store:  # the approval would be used up, and its outcome lost
        raise ApiError("invalid_request", "store: an answer to an approval must be stored.")
    instructions = filter(None, [body.instructions, *_said(items, "system", "developer")])
    return TurnRequest(
        Prompt.of(prompt) if prompt.strip() else Answers(approvals, results),
        context=body.context,
        instructions="\n\n".join(instructions) or None,
        client_tools=[client_tool(t.name, t.description, t.parameters) for t in body.tools],
        seed=[
            TextMessage(item.role, _text(item.content))
            for item in items[:start]
            if isinstance(item, Message) and (item.role == "user" or item.role == "assistant")
        ],
        save=body.store,
        branch=True,
    )


def _decision(item: ApprovalResponse) -> Decision:
    if not item.approve and (item.arguments, item.answer) != (None, None):
        raise ApiError(
            "invalid_request", "input: a denial takes a reason, and no arguments or answer."
        )
    return Decision(item.approve, item.arguments, item.reason, item.answer)


def _is_from_agent(item: Item) -> bool:
    return isinstance(item, Replayed) or (isinstance(item, Message) and item.role == "assistant")


def _said(items: Sequence[Item], *roles: str) -> list[str]:
    return [_text(m.content) for m in items if isinstance(m, Message) and m.role in roles]


def _text(content: str | list[TextPart]) -> str:
    return content if isinstance(content, str) else "\n".join(part.text for part in content)
