"""What is stored for a session: a head, a record of each turn, and snapshots.

Stored sessions outlive releases, so add fields only with defaults, and never change a default:
heads leave them out.
"""

import hashlib
import secrets
import time
from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BaseModel, Field

from ..adapters.contract import QUESTION
from ..core.errors import ApiError
from ..core.events import (
    Finish,
    Recorded,
    ReviewedCall,
    Text,
    TextMessage,
    ToolCall,
    ToolResult,
    Usage,
)
from .chains import Chains
from .chains import Checkpoint as Checkpoint
from .envelope import FORMAT, USUAL_FORMAT, seal, unseal
from .notes import AGENT, TAGS, Noted, Runs, in_runs

WITHHELD = "(This is not shown, since the turn ended before the agent's filters had finished.)"
REMEMBERED_KEYS = 32
M = TypeVar("M", bound=BaseModel)


class Attempt(BaseModel):
    """A turn that has begun and is not saved. Its number is used again if it fails."""

    id: str
    turn: int
    started_at: int
    key: tuple[str, str] | None = None
    """A background turn's digests of its Idempotency-Key and its request."""
    batches: int = 0
    """Of events, each a part. They are written only once another process has joined."""
    resumable_until: int = 0
    """Until then, another process goes on with it if its own dies."""
    deaths: int = 0
    """Of the processes that have run it."""

    @property
    def is_resumable(self) -> bool:
        return time.time_ns() // 1000 < self.resumable_until

    @property
    def part_names(self) -> list[str]:
        """Its record as it began, then the batches."""
        return [f"attempt/{self.id}/{number}" for number in range(self.batches + 1)]


class Failure(BaseModel):
    attempt: Attempt
    code: str
    message: str
    status: int
    at: int
    tool_calls: list[dict[str, Any]] = Field(default_factory=list)
    notes: dict[str, Any] = Field(default_factory=dict)
    """Those that its record would have had."""

    @classmethod
    def of(cls, attempt: Attempt, error: ApiError, at: int, **more: Any) -> Self:
        said = {"code": error.code, "message": error.message, "status": error.status}
        return cls.model_validate(said | more | {"attempt": attempt, "at": at})

    def as_error(self) -> ApiError:
        error = ApiError(self.code, self.message, self.status)
        error.tool_calls = self.tool_calls
        return error


class Head(Noted, Chains):
    incarnation: str = Field(default_factory=lambda: secrets.token_hex(8))
    """Tells a re-created session from the one that had its id."""
    turn: int = 0
    tip: int = 0
    """The turn that the next one follows: `turn`, unless an exchange was dropped or branched."""
    title: str = ""
    renamed: bool = False
    updated_at: int = 0
    erased: Runs = Field(default_factory=list)
    """Turns that their owner deleted. No other descends from one."""
    endings: dict[int, int] = Field(default_factory=dict)
    """By paused turn, the size of its `Ending`."""
    expired: int = 0
    """The last turn whose parts the store is known to have dropped for their age."""
    idempotency: dict[str, tuple[str, int]] = Field(default_factory=dict)
    """Digest of a key: the digest of its request, and the turn that answered it."""
    used_approvals: list[str] = Field(default_factory=list)
    running: Attempt | None = None
    last_error: Failure | None = None
    failed_keys: list[Failure] = Field(default_factory=list)
    """Earlier background turns that had an Idempotency-Key."""
    files: dict[str, int] = Field(default_factory=dict)
    """By id, the stored size of each. They are not counted in `size`."""
    apart: bool = False
    """Its agent has been other than the first, which is all that a server of format 2 has."""

    def assign(self, agent: str, apart: bool = False) -> None:
        if agent:
            self.notes, self.apart = self.notes | {AGENT: agent}, self.apart or apart

    def remember(self, key: str, digest: str) -> None:
        """A request with no key may stand in as its own. Those must not push out real keys."""
        self.idempotency[key] = (digest, self.turn)
        alike = [k for k, (d, _) in self.idempotency.items() if (k == d) == (key == digest)]
        for old in alike[:-REMEMBERED_KEYS]:
            del self.idempotency[old]

    @property
    def paused(self) -> bool:
        return self.tip in self.checkpoints and self.checkpoints[self.tip].paused

    @property
    def label(self) -> Literal["paused", "idle"]:
        """Its status while no turn runs."""
        return "paused" if self.paused else "idle"

    @property
    def tags(self) -> frozenset[str]:
        """What it is listed under. `agent:` alone is the first agent, from before it had a name."""
        failed = self.last_error and not self.paused
        status = "running" if self.running else "failed" if failed else self.label
        return frozenset([*self.notes.get(TAGS, ()), f"agent:{self.agent}", f"status:{status}"])

    @property
    def needs_latest(self) -> bool:
        """A server of format 2 would misread it, or let its user approve what needs a role."""
        has_role = any(tag.startswith("role:") for tag in self.notes.get(TAGS, ()))
        return bool(self.endings or self.apart or has_role)

    def title_or(self, default: str) -> str:
        """A first turn that failed does not name the session."""
        return self.title if self.title and (self.turn or self.renamed) else default

    def is_erased(self, turn: int) -> bool:
        return any(first <= turn <= last for first, last in self.erased)

    def turns(self) -> list[int]:
        """Those that have a record."""
        return sorted(set(range(1, self.turn + 1)).difference(in_runs(self.erased)))

    def part_names(self) -> Iterator[str]:
        yield from map(record_name, self.turns())
        kept = {turn for turn, checkpoint in self.checkpoints.items() if checkpoint.size}
        kept.update(*(in_runs(stretch.turns) for stretch in self.stretches.values()))
        yield from map(snapshot_name, sorted({*kept, *self.set_aside}))
        yield from map(ending_name, self.endings)
        yield from map(file_name, self.files)
        yield from self.kept()


class Attachment(BaseModel):
    """A file, as the transcript lists it."""

    id: str
    name: str
    media_type: str
    size: int


class Ending(BaseModel):
    """What became of a pause that no saved turn resumed. The next prompt goes on from it."""

    calls: list[ReviewedCall | ToolCall]
    """Those that it left without a result, with any arguments that their approvers wrote."""
    results: dict[str, str]
    withheld: list[str] = Field(default_factory=list)
    """Calls whose results are for the model alone."""
    files: list[Attachment] = Field(default_factory=list)
    """Those that the calls attached."""

    def shown(self) -> list[ToolResult]:
        results = self.results | dict.fromkeys(self.withheld, WITHHELD)
        return [ToolResult(call.id, results[call.id]) for call in self.calls]


class Record(BaseModel):
    """One turn of the transcript. Following `parent` from the tip gives the conversation."""

    turn: int = 0
    parent: int = 0
    at: int = 0
    seed: list[TextMessage] = Field(default_factory=list)
    prompt: str | None = None
    files: list[Attachment] = Field(default_factory=list)
    tool_files: list[Attachment] = Field(default_factory=list)
    seed_files: list[Attachment] = Field(default_factory=list)
    resumed: list[ReviewedCall | ToolCall] = Field(default_factory=list)
    """Calls that the turn before left without a result."""
    events: list[Annotated[Recorded, Field(discriminator="type")]] = Field(default_factory=list)
    approvals: dict[str, ReviewedCall | ToolCall] = Field(default_factory=dict)
    """By approval id, which is the server's own since models may reuse call ids."""
    questions: dict[str, Any] = Field(default_factory=dict)
    """By approval id: what those that are questions ask."""
    client_calls: list[ToolCall] = Field(default_factory=list)
    output: Any = None
    """The framework's final output, unless it equals `text`."""
    finish_reason: Finish = "stop"
    usage: Usage = Field(default_factory=Usage)
    attempt: str = ""
    shape: list[int | str] = Field(default_factory=list)
    """How `events` went out, so that they can go out again at the same positions."""
    warnings: list[str] = Field(default_factory=list)
    notes: dict[str, Any] = Field(default_factory=dict)
    ending: Ending | None = Field(default=None, exclude=True)
    """A part of its own, which `Session` reads with the record."""
    expired: bool = Field(default=False, exclude=True)
    """It stands in for a record that the store has dropped, and has only its number."""

    @property
    def paused(self) -> bool:
        return bool(self.approvals or self.client_calls)

    @property
    def waits(self) -> bool:
        """It paused, and a prompt cannot simply follow it."""
        return self.paused and not self.ending

    @property
    def text(self) -> str:
        return "".join(event.text for event in self.events if isinstance(event, Text))

    def is_question(self, approval: str) -> bool:
        """A record may be older than `questions`."""
        return approval in self.questions or self.approvals[approval].tool == QUESTION

    def calls(self) -> list[tuple[ToolCall, str | None]]:
        """Each call with its result, if it has one."""
        calls: list[tuple[ToolCall, str | None]] = []
        latest: dict[str, int] = {}
        for event in (*self.resumed, *self.events):
            if isinstance(event, ToolCall):
                latest[event.id] = len(calls)
                calls.append((event, None))
            elif isinstance(event, ToolResult):
                calls[latest[event.id]] = (calls[latest[event.id]][0], event.result)
        return calls


def record_name(turn: int) -> str:
    return f"turn/{turn}"


def snapshot_name(turn: int) -> str:
    return f"snapshot/{turn}"


def ending_name(turn: int) -> str:
    return f"ending/{turn}"


def file_name(file_id: str) -> str:
    return f"file/{file_id}"


def digest(text: str) -> str:
    """What is stored of a key, a request or a message that need only be known again."""
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def describe_call(call: ToolCall, **changes: Any) -> dict[str, Any]:
    if isinstance(call, ReviewedCall) and call.decided_by:
        changes["decided_by"] = call.decided_by
    return {"id": call.id, "tool": call.tool, "arguments": call.arguments} | changes


def encode(value: BaseModel) -> bytes:
    body = value.model_dump_json(exclude_defaults=isinstance(value, Head)).encode()
    needs_latest = isinstance(value, Head) and value.needs_latest
    return seal(body, FORMAT if needs_latest else USUAL_FORMAT)


def decode(kind: type[M], data: bytes | None) -> M:
    try:
        return kind.model_validate_json(unseal(data))
    except ValueError:
        message = "This session's stored data is damaged. Restore it, or delete it."
        raise ApiError("session_corrupt", message) from None
