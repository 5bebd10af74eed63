"""Decides what a request that names no parent follows, and what of its input the agent gets."""

from dataclasses import dataclass

from ...core.errors import ApiError
from ...core.events import Answers, Prompt
from .inputs import Input
from .origins import Origin, Origins, is_reference
from .schemas import Replayed

IMPORTED = (
    "The response that this input ends with cannot be gone on from, so the agent got the input as "
    "text. What its tools had stored {}is not in this response's session."
)


@dataclass(frozen=True)
class Placed:
    origin: Origin | None
    input: Input
    given: Prompt | Answers
    warning: str | None = None


def new_input(given: Input, is_replay: bool) -> Prompt | Answers:
    """In a replay, a user message may also follow answers, which its client keeps if they fail."""
    answers, prompt = given.answers(), given.prompt()
    if prompt and (is_replay or not (answers.decisions or answers.results)):
        return prompt
    if not prompt and (answers.decisions or answers.results):
        return answers
    raise ApiError(
        "invalid_request",
        "input: end it with either a user message that is not blank, or the answers to the "
        "last response's calls.",
    )


async def place(
    origins: Origins, given: Input, new: Prompt | Answers, retried_key: str | None
) -> Placed:
    answers, origin = given.answers(), await origins.find(given)
    if isinstance(new, Prompt):
        answers = Answers({}, answers.results)
        origin = origin or await origins.ended_before(given)
    if origin:
        is_repeat = retried_key in origin.session.head.idempotency
        fits = origin.record.waits == isinstance(new, Answers)
        # A second answer to an approval is refused there, and must never run as text.
        if is_repeat or answers.decisions or (origin.is_kept and fits):
            return Placed(origin, given, new)
    _check_complete(given, answers)
    whole = Input.of(await origins.resolve(given.items))
    is_pause, before = bool(answers.results or (origin and origin.record.paused)), None
    if is_pause or (not origin and await origins.is_unsaved(given.stem)):
        before = await origins.find(given.with_last_exchange())
        before = before if before and before.is_kept and not before.record.waits else None
    if not (is_pause or before):
        new = (whole.prompt() or new) if any(map(is_reference, given.items)) else new
        return Placed(None, whole, new, IMPORTED.format("") if origin or given.stem else None)
    # The exchange is not to be had, so the agent begins it again and is told how far it got.
    whole = whole.with_last_exchange()
    warning = IMPORTED.format("since the last user message " if before else "")
    return Placed(before, whole, whole.prompt() or new, warning)


def _check_complete(given: Input, answers: Answers) -> None:
    """Whether the input can stand by itself."""
    calls = {item.call_id for item in given.history if isinstance(item, Replayed) and item.name}
    if answers.decisions or answers.results.keys() - calls:
        raise ApiError(
            "invalid_request",
            "previous_response_id: an answer needs the stored response that made the call. A "
            "function's output can also follow its function_call in the input.",
        )
