"""Sorts a request's `input` into history, a prompt and answers."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from typing import TypeGuard

from ...conversations.replays import Said
from ...core.errors import ApiError
from ...core.events import Answers, Decision, Prompt, TextMessage
from ...core.files import File, unsupported
from ...sessions.formats import digest
from ...turns.reading import Reader
from ..attachments import as_text, read_ahead
from .ids import stem_in
from .notes import Step, note
from .schemas import (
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

OWN_OUTPUT = re.compile(r"fco_[\w-]{24,}_\d+", re.ASCII)


@dataclass(frozen=True)
class Input:
    items: Sequence[Item]
    start: int
    """Of what is new. The items before it are history."""

    @classmethod
    def of(cls, items: Sequence[Item]) -> "Input":
        return cls(items, _after_agent(items))

    @property
    def history(self) -> Sequence[Item]:
        return self.items[: self.start]

    @property
    def stem(self) -> str | None:
        """That of the response with which the history ends, if its last item names one."""
        return stem_of(self.items[self.start - 1]) if self.start else None

    @property
    def said(self) -> list[Said]:
        return said_in(self.history)

    @property
    def moves(self) -> list[str]:
        return moves(self.history)

    def without_last_response(self) -> "Input":
        return Input.of([item for item in self.items if stem_of(item) != self.stem])

    def with_last_exchange(self) -> "Input":
        """The same items, with all from the history's last prompt on counted as new."""
        users = (n for n, item in enumerate(self.history) if is_user(item))
        return Input(self.items, _after_agent(self.items[: max(users, default=0)]))

    def new_messages(self) -> list[Prompt | None]:
        """The user's, each by itself. None for one whose files cannot be read."""
        return [_readable(item) for item in self.items[self.start :] if is_user(item)]

    def keeping(self, kept: Sequence[bool]) -> "Input":
        """Without some of the `new_messages`."""
        keep = iter(kept)
        new = (item for item in self.items[self.start :] if not is_user(item) or next(keep))
        return Input([*self.history, *new], self.start)

    def answers(self) -> Answers:
        """Some clients put each answer straight after its call, and so before the next call."""
        last = self.stem
        given = [item for item in self.history if last and stem_of(item) == last]
        given = [item for item in (*given, *self.items[self.start :]) if not _is_from_agent(item)]
        decisions = [item for item in given if isinstance(item, ApprovalResponse)]
        outputs = [item for item in given if isinstance(item, FunctionOutput)]
        approvals = {item.approval_request_id: _decision(item) for item in decisions}
        results = {item.call_id: _only_text(item.output, "a function's output") for item in outputs}
        if len(approvals) + len(results) < len(decisions) + len(outputs):
            raise ApiError("invalid_request", "input: one call is answered twice.")
        return Answers(approvals, results)

    def prompt(self) -> Prompt | None:
        """The new user messages, with a note of any steps that the agent took between them."""
        texts: list[str] = []
        files: list[File] = []
        for from_user, run in _runs(self.items[self.start :]):
            said = [item.content for item in run if from_user and isinstance(item, Message)]
            texts += map(text_of, said) if from_user else map(note, _steps(run, with_text=True))
            files += (part.as_file() for content in said for part in _file_parts(content))
        text = "\n\n".join(texts)
        return Prompt.of(text, files) if text.strip() or files else None

    def seed(self) -> tuple[list[TextMessage], list[File]]:
        """The history as text, and the files whose labels are in it."""
        seed: list[TextMessage] = []
        files: list[File] = []
        for from_user, run in _runs(self.history):
            # The user reports the calls, or the model would learn to write them as text.
            seed += [TextMessage("user", note(steps)) for steps in _steps(run, with_text=False)]
            seed += (
                TextMessage(
                    "user" if from_user else "assistant",
                    _as_history(item.content, files if from_user else None),
                )
                for item in run
                if isinstance(item, Message)
            )
        return seed, files

    def notes(self) -> list[list[Step]]:
        """Those that `seed` and `prompt` have."""
        old, new = _runs(self.history), _runs(self.items[self.start :])
        runs = [(run, runs is new) for runs in (old, new) for by_user, run in runs if not by_user]
        return [steps for run, with_text in runs for steps in _steps(run, with_text)]

    def instructions(self, given: str | None) -> str | None:
        rules = (_only_text(item.content, "instructions") for item in self.items if _is_rule(item))
        return "\n\n".join(filter(None, [given, *rules])) or None


async def read_files(items: Sequence[Item], reader: Reader) -> None:
    contents = (
        item.content if isinstance(item, Message) else item.output
        for item in items
        if isinstance(item, Message | FunctionOutput)
    )
    await read_ahead([part for each in contents for part in _file_parts(each)], _given, reader)


def moves(items: Sequence[Item]) -> list[str]:
    """All that the user said, then all that the agent said, and so on."""
    found: list[str] = []
    for from_user, run in _runs(items):
        said = [item.content for item in run if isinstance(item, Message)]
        files = (digest(part.model_dump_json()) for each in said for part in _file_parts(each))
        found += [""] * (not found and not from_user) + ["\n".join([*map(text_of, said), *files])]
    return found


def said_in(items: Sequence[Item]) -> list[Said]:
    return [
        Said(item.role, text_of(item.content), stem_of(item))
        if isinstance(item, Message) and not _is_rule(item)
        else Said("reference" if is_reference(item) else "step", "", stem_of(item))
        for item in items
    ]


def meaning(body: CreateResponse) -> str:
    """Stored digests cover `arguments` and `answer` only when they are set, and no `reason`.

    Of the items' ids they cover those that lead to a response.
    """
    said = [
        json.dumps([item.approval_request_id, item.arguments, item.answer], sort_keys=True)
        for item in body.items
        if isinstance(item, ApprovalResponse) and (item.arguments, item.answer) != (None, None)
    ]
    said += (stem_of(item) or "" for item in body.items)
    return body.model_dump_json(exclude={"stream", "background"}) + "".join(said)


def is_reference(item: Item) -> TypeGuard[Replayed]:
    return item.type == "item_reference"


def stem_of(item: Item) -> str | None:
    """That of the response which made the item, or the call that it answers."""
    if isinstance(item, ApprovalResponse):
        return stem_in(item.approval_request_id)
    own = None if (item.id or "").startswith("in_") else stem_in(item.id)  # or a listing made it
    return own or (None if isinstance(item, Message) else stem_in(item.call_id))


def is_user(item: Item) -> bool:
    return isinstance(item, Message) and item.role == "user"


def text_of(content: Content) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(part.text for part in content if isinstance(part, TextPart))


def _readable(item: Item) -> Prompt | None:
    with suppress(ApiError):
        return Input([item], 0).prompt()
    return None


def _is_rule(item: Item) -> TypeGuard[Message]:
    return isinstance(item, Message) and item.role in ("system", "developer")


def _is_from_agent(item: Item) -> bool:
    if isinstance(item, FunctionOutput):
        return bool(OWN_OUTPUT.fullmatch(item.id or ""))
    return isinstance(item, Replayed) or (isinstance(item, Message) and item.role == "assistant")


def _after_agent(items: Sequence[Item]) -> int:
    return max((n for n, item in enumerate(items, 1) if _is_from_agent(item)), default=0)


def _runs(items: Sequence[Item]) -> list[tuple[bool, list[Item]]]:
    spoken = (item for item in items if not _is_rule(item))
    return [(from_user, list(run)) for from_user, run in groupby(spoken, is_user)]


def _steps(run: Sequence[Item], with_text: bool) -> list[list[Step]]:
    """One note's, unless there are none."""
    steps: list[Step] = []
    places: dict[str | None, int] = {}
    for item in run:
        # A call that was approved and ran has an item of its own.
        if isinstance(item, Replayed) and item.name and item.type != "mcp_approval_request":
            places[item.call_id] = len(steps)
            steps.append(
                Step({"tool": item.name, "arguments": item.arguments, "result": item.output})
            )
        elif isinstance(item, FunctionOutput) and (place := places.get(item.call_id)) is not None:
            steps[place] = Step(
                steps[place].shown | {"result": _as_history(item.output)}, item.call_id
            )
        elif isinstance(item, Message) and with_text:
            steps.append(Step({"said": text_of(item.content)}))
    return [steps] if steps else []


def _decision(item: ApprovalResponse) -> Decision:
    if not item.approve and (item.arguments, item.answer) != (None, None):
        raise ApiError(
            "invalid_request", "input: a denial takes a reason, and no arguments or answer."
        )
    return Decision(item.approve, item.arguments, item.reason, item.answer)


def _file_parts(content: Content) -> list[FilePart]:
    return [] if isinstance(content, str) else [p for p in content if isinstance(p, FilePart)]


def _given(part: FilePart) -> tuple[str, str]:
    name = part.filename or part.type.removeprefix("input_")
    url = part.image_url or part.file_url or ""
    if part.file_data is None and url[:5].lower() != "data:":
        raise ApiError(
            "invalid_request",
            f"input: send {name!r:.300} as a data: URL. No other URL is fetched, and there are no "
            "file ids.",
        )
    return name, part.file_data or url


def _only_text(content: Content, place: str) -> str:
    files = [part.as_file() for part in _file_parts(content)]
    for file in files:
        if file.is_media:
            raise unsupported(file.name, f"only a user message can hold it, not {place}")
    return Prompt.of(text_of(content), files).text


def _as_history(content: Content, labelled: list[File] | None = None) -> str:
    texts = [text_of(content)]
    for part in _file_parts(content):
        try:
            texts.append(as_text(part.as_file(), labelled))
        except ApiError:
            texts.append(as_text(None))
    return "\n\n".join(filter(None, texts))
