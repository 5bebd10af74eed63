"""What a route or protocol asks of a turn."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from app.server.adapters.contract import ExternalTool
from app.server.events import Answers, Prompt, TextMessage
from app.server.files import File
from app.server.sessions.views import HeldSession, Session
from app.server.turns.turn import Turn


@dataclass(frozen=True)
class TurnRequest:
    input: Prompt | Answers
    context: dict[str, Any] = field(default_factory=dict)
    instructions: str | None = None
    client_tools: Sequence[ExternalTool] = ()
    expect_turn: int | None = None
    idempotency: tuple[str, str] | None = None
    """Digests of the client's key and of its request."""
    parent: int | None = None
    """The turn to go on from, if not the tip. What followed it is dropped, unless `branch`."""
    branch: bool = False
    moves_tip: bool = True
    seed: Sequence[TextMessage] = ()
    """History to begin from, when going on from turn 0."""
    labelled: Sequence[File] = ()
    """The images and PDFs whose labels are in `seed`, or in the results of the client's tools."""
    save: bool = True
    notes: dict[str, Any] = field(default_factory=dict)
    """A protocol's own facts, saved in the turn's record."""
    words: Prompt | None = None
    """The message that was taken for the answers. It is the input if their pause is unreadable."""
    before_commit: Callable[[Turn, HeldSession], Awaitable[None]] | None = None
    """For notes that depend on the reply. The head does not have the turn yet."""


Plan = Callable[[Session], Awaitable[TurnRequest]]
"""Decides the input once the session is held, for protocols whose requests depend on it."""
