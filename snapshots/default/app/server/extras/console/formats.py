"""What is stored of a turn's steps: one compressed part, which goes with the turn's own write."""

import zlib
from collections.abc import Iterable
from itertools import accumulate, pairwise
from typing import Literal

from pydantic import BaseModel, Field

from ...core.events import Usage
from ...sessions.envelope import seal, unseal
from ...sessions.notes import Runs

SAVED, FAILED, FEEDBACK = "steps", "failed", "feedback"
"""Prefixes of parts. Failed attempts are numbered as they come, and the others by turn."""
Absence = Literal["off", "too_large", "expired"]


class StoredStep(BaseModel):
    id: str
    kind: Literal["model", "tool"]
    name: str
    started_at: float
    seconds: float | None = None
    parent: str = ""
    call_id: str = ""
    is_helper: bool = False
    replayed: bool = False
    model: str = ""
    url: str = ""
    wire: str = ""
    usage: Usage = Field(default_factory=Usage)
    left_out: int = 0
    cuts: list[str] = Field(default_factory=list)
    content_type: str = ""
    request: dict[str, int | Runs] | None = None
    """By field, the number of its value's chunk, or for a list those of its items."""
    reply: int | None = None
    outcome: int | None = None
    """For a case: the chunk with all that a tool gave and wrote."""
    refusals: list[tuple[int, int | None]] = Field(default_factory=list)
    """A status, and the chunk with the provider's words."""


class Trace(BaseModel):
    """One attempt at a turn. Its text is in chunks, which are numbered on from those it shares."""

    turn: int
    parent: int
    attempt: str
    started_at: int
    ended_at: int
    error: dict[str, str] | None = None
    prompt: int | None = None
    """That of a failed attempt, which is in no transcript."""
    given: int | None = None
    """For a case: the chunk with what the request had, and the transcript has not."""
    steps: list[StoredStep] = Field(default_factory=list)
    no_text: Absence | None = None
    shares: Runs = Field(default_factory=list)
    """The turns whose chunks come before its own. It descends from each, so it outlives none."""
    sizes: list[int] = Field(default_factory=list)
    chunks: list[bytes] = Field(default_factory=list, exclude=True)


def pack(trace: Trace) -> bytes:
    trace.sizes = [len(chunk) for chunk in trace.chunks]
    outline = trace.model_dump_json(exclude_defaults=True).encode()
    return seal(zlib.compress(b"".join([outline, b"\n", *trace.chunks]), 3))


def unpack(data: bytes) -> Trace | None:
    """None if it is damaged."""
    try:
        outline, _, text = zlib.decompress(unseal(data)).partition(b"\n")
        trace = Trace.model_validate_json(outline)
    except (ValueError, zlib.error):
        return None
    trace.chunks = [text[start:end] for start, end in pairwise([0, *accumulate(trace.sizes)])]
    return trace


def in_order(numbers: Iterable[int]) -> Runs:
    """As runs, without sorting them."""
    runs: Runs = []
    for number in numbers:
        runs.append((runs.pop()[0] if runs and runs[-1][1] == number - 1 else number, number))
    return runs
