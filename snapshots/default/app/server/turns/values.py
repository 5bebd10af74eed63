"""What passes between the parts of a turn, and the one seam at which features join in."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager, AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any

from ..adapters.contract import ExternalTool, Setup
from ..core.context import Caller, TurnContext
from ..core.errors import ApiError
from ..core.events import Answers, Prompt, TextMessage
from ..core.files import Converter, File
from ..core.memory import Memory
from ..core.steps import StepHooks
from ..sessions.formats import Failure, Head, Record
from ..sessions.repository import Dependent
from ..sessions.snapshots import Snapshot
from ..sessions.views import HeldSession, Session
from ..window.window import Window
from .agent import Agent
from .attachments import Attachments
from .origins import Origin
from .turn import Turn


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
    memo: dict[str, Any] = field(default_factory=dict)
    """JSON that a protocol's feature needs during this turn, each under its own name."""
    words: Prompt | None = None
    """The message that was taken for the answers. It is the input if their pause is unreadable."""
    features: Sequence["Feature"] = ()
    """For this turn alone, ahead of the server's. A background turn has a `memo` instead, since
    another process may go on with it."""
    agent: str | None = None
    """None is the session's, or for a new one the default."""
    is_named: bool = True
    """False if the client does not go by the session's id."""


Plan = Callable[[Session], Awaitable[TurnRequest]]
"""Decides the input once the session is held, for protocols whose requests depend on it."""


@dataclass(frozen=True)
class Replay:
    """The request has been answered before."""

    record: Record


@dataclass(frozen=True)
class Prepared:
    """A request that has passed every check, with all that the agent needs to run on it."""

    turn: Turn
    request: TurnRequest
    agent: Agent
    input: Prompt | Answers
    """Its answers are by call id."""
    origin: Origin
    window: Window
    attachments: Attachments
    files: Sequence[File]
    """The prompt's, also on a resume."""
    features: Sequence["Feature"]
    tools: Sequence[ExternalTool] = ()
    """Those that features add to the agent's. The client's follow them."""
    memory: Memory | ApiError | None = None
    """The user's, or why there is none."""
    exchange: Callable[..., Any] | None = None
    """Makes each model call's `Exchange`. The request's own feature may set a kind of its own.
    The server's come later, and wrap what they find."""

    def context(self) -> TurnContext:
        """What `current_turn()` has before the agent runs."""
        turn, snapshot = self.turn, self.origin.snapshot
        return TurnContext(
            user=turn.key.user,
            session_id=turn.key.session_id,
            context=dict(self.request.context),
            state=snapshot.state,
            shared=snapshot.shared,
            _token=turn.caller.token,
            _need_token=turn.caller.need_token,
            files=self.files,
            agent=self.agent.name,
            _memory=self.memory,
        )


@dataclass(frozen=True)
class Finished:
    """The agent has run, and nothing is saved yet."""

    prepared: Prepared
    record: Record
    snapshot: Snapshot


class Feature(StepHooks, Dependent):
    """A protocol, an extra or an owner's hook. Override what it needs, in the order of a turn."""

    def routes(self, app: Any) -> None:
        """Add them to the FastAPI application."""

    def lifespan(self) -> AbstractAsyncContextManager[object]:
        """Entered before the agent is built, and left after the last turn."""
        return nullcontext()

    def setup(self, setup: Setup) -> Setup:
        """What the adapter is about to be built with."""
        return setup

    def ready(self) -> None:
        """The agent has been built."""

    async def invoked(self, request: Any, caller: Caller, body: dict[str, Any]) -> Any:
        """A response, if this body that was sent to /invocations is the feature's own."""

    def converter(self) -> Converter | None:
        """For one request's files, if it can turn more kinds of them into text."""

    def around_turn(self, turn: Turn) -> AbstractContextManager[object]:
        """In the turn's task, from its arrival. It has ended when this is left."""
        return nullcontext()

    def added_tools(self) -> Sequence[ExternalTool]:
        """Those that it adds to every turn, as far as they are known between turns."""
        return ()

    async def review(
        self, session: HeldSession, turn: Turn, request: TurnRequest, paused: Record
    ) -> TurnRequest:
        """A request meets a pause. The one that it returns must answer all that is waiting."""
        return request

    async def prepare(self, session: HeldSession, prepared: Prepared) -> Prepared:
        """It may add a feature that holds what it needs for this one turn. It is called again,
        on a fresh `prepared`, if the turn has to begin anew from the session's text."""
        return prepared

    async def before_commit(self, session: HeldSession, finished: Finished) -> None:
        """For notes that depend on the reply. Called also if the request saves nothing."""

    def checkpoints(self, head: Head, finished: Finished) -> Sequence[int]:
        """Turns whose snapshots it wants kept. If the session is full, the first give way first."""
        return ()

    def around_save(self, session: HeldSession) -> AbstractAsyncContextManager[object]:
        """For writes elsewhere that must count if and only if the session's does."""
        return nullcontext()

    async def before_failure(
        self, session: HeldSession, turn: Turn | None, failure: Failure
    ) -> bool | None:
        """A tag, note or part that it sets goes with the write that notes the failure. `turn` is
        None if its process died. True keeps a session whose first turn this was."""

    async def describe(self, session: Session, turns: list[int]) -> dict[str, Any]:
        """Its own fields for the transcript of these turns."""
        return {}
