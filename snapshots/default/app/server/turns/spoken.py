"""Approvals and questions for clients that have only text.

The server reads the answer, never the model, and only a whole message counts as one.
"""

import json
from dataclasses import replace
from textwrap import indent

from ..core.context import Caller
from ..core.errors import UnreadableStateError
from ..core.events import Answers, Decision, Prompt, ToolCall
from ..sessions.formats import Record
from ..sessions.views import Session
from ..sessions.waiting import Waiting, roles_in
from .approvals import NOT_RUN
from .scheduler import Scheduler
from .values import TurnRequest

WORDS = {"approve": True, "yes": True, "deny": False, "no": False}
"""To a question too, since code that asks for a yes or no would take any text as a yes."""
PASSED_OVER = "The user did not approve this, and has sent a new message. Do not call it again."
DENIALS = 3


def question(record: Record) -> str:
    """What follows the reply's own text. Empty unless the turn waits for a person."""
    lines, roles = [], roles_in(record)
    for approval, call in record.approvals.items():
        if role := roles.get(approval):
            lines.append(f"{waits_for(call, role)} Its arguments:\n{_shown(call.arguments)}")
        elif record.is_question(approval):
            asked = record.questions.get(approval, call.arguments)
            lines.append(asked if isinstance(asked, str) else _shown(asked))
        else:
            lines.append(f"May I run `{call.tool}` with these arguments?\n{_shown(call.arguments)}")
    if not lines:
        return ""
    is_open = all(map(record.is_question, record.approvals))
    how = "Reply with your answer, or `deny`." if is_open else "Reply `approve` or `deny`."
    if len(roles) == len(lines):
        how = "Reply `deny` to withdraw it."
    return "\n\n".join([""] * bool(record.text) + [*lines, how])


def waits_for(call: ToolCall, role: str) -> str:
    return f"`{call.tool}` waits for the approval of someone else, with the role {role}."


def is_answer(prompt: Prompt) -> bool:
    return not prompt.files and _word(prompt) in WORDS


def answers(paused: Record, prompt: Prompt) -> Answers | None:
    """What a message says to a pause. None if it is about something else."""
    if prompt.files or not (is_answer(prompt) or all(map(paused.is_question, paused.approvals))):
        return None
    said = (
        Decision(WORDS[_word(prompt)]) if is_answer(prompt) else Decision(True, answer=prompt.text)
    )
    decisions = dict.fromkeys(paused.approvals, said)
    return Answers(decisions, {call.id: NOT_RUN for call in paused.client_calls})


async def heard(
    turns: Scheduler, session: Session, caller: Caller, request_id: str, request: TurnRequest
) -> TurnRequest:
    """The request to start. A prompt that meets a pause answers it, or else first denies it.

    Read `session` as the request arrives: a message cannot answer a pause that came after it.
    """
    prompt, head = request.input, session.head
    parent = head.tip if request.parent is None else request.parent
    is_repeat = request.idempotency and request.idempotency[0] in head.idempotency
    checkpoint = head.checkpoints.get(parent)
    if is_repeat or not (isinstance(prompt, Prompt) and checkpoint and checkpoint.paused):
        return request
    [paused] = await session.records([parent])
    if paused.approvals and (given := answers(paused, prompt)):
        return replace(request, input=given, words=prompt)
    # A prompt that will be refused must not cost the pause.
    turns.roster.of(session, request.agent).adapter.check_input(prompt)
    for _ in range(DENIALS):
        # Its user may only be asking how it stands, so that is refused, and withdraws nothing.
        if not paused.approvals or (await Waiting.read(session, paused)).roles:
            break
        denial = Answers(dict.fromkeys(paused.approvals, Decision(False, reason=PASSED_OVER)))
        ask = TurnRequest(denial, request.context, request.instructions, parent=request.parent)
        ask = replace(ask, branch=request.branch, agent=request.agent)
        try:
            paused = await turns.start(caller, session.key.session_id, request_id, ask).result()
        except UnreadableStateError:  # which the prompt may recover from
            break
        request = request if request.parent is None else replace(request, parent=paused.turn)
    return request


def _word(prompt: Prompt) -> str:
    return prompt.typed.strip(" \t\r\n.!`'\"").lower()


def _shown(value: object) -> str:
    """Indented, so that Markdown shows it as it is, and nothing in it can hide the rest."""
    return "\n" + indent(json.dumps(value, ensure_ascii=False, indent=2), "    ")
