"""What the server's hooks share during one turn."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from autogen_agentchat.messages import BaseMessage
from autogen_core import CancellationToken

from ...core.errors import ApiError
from ...core.events import ToolCall
from .. import inspection
from ..contract import Run
from .agents import Node

Json = dict[str, Any]
IN_FUNCTION: ContextVar[bool] = ContextVar("in_function", default=False)
"""Inside a tool's own code, which could not be entered again where it stopped."""
APPROVED: ContextVar[object] = ContextVar("approved", default=False)
"""True once a call is approved, and then the tool that runs for it."""


class Paused(BaseException):
    """Unwinds the agents that wait for the user. AutoGen would take an Exception for a failure."""


@dataclass(eq=False)
class Place:
    """Where one agent or team has got to."""

    can_pause: bool
    in_chat: bool = False
    is_screened: bool = False
    """Only what the owner's code passes on of its messages may be shown."""
    resume: Json | None = None
    """Where the last turn left it, until it is entered again."""
    pause: Json | None = None
    """Where this turn leaves it."""
    finished: list[list[Any]] = field(default_factory=list)
    """The messages of each run that it has ended for the agent that wraps it."""
    repeat: list[list[Any]] = field(default_factory=list)
    """The same from before a pause, to give that agent again."""
    yielded: list[list[str]] = field(default_factory=list)
    """A digest and the id of each message that its own code has given."""
    yielded_before: list[list[str]] = field(default_factory=list)
    rewound: Json | None = None
    """Fields to store instead, once the code around it has to start again."""
    results: dict[str, list[Any]] = field(default_factory=dict)
    """Those of the calls that it was waiting with."""
    answered: list[tuple[ToolCall, str]] = field(default_factory=list)
    """Its calls that the user has answered for in this turn, with their results."""
    interrupted: list[Any] = field(default_factory=list)
    """Its messages in an exchange that ended unfinished. A reset must not hide these calls."""
    runs: set[asyncio.Future[None]] = field(default_factory=set)
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)


class Scope:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.token = CancellationToken()
        self.places: dict[Node, Place] = {}
        self.waiting: list[ToolCall] = []
        self.beside: list[ToolCall] = []
        """The other calls of the replies that wait, which run with them."""
        self.questions: Json = {}
        self.unworded: set[str] = set()
        """Questions that are to quote the reply, since no filter has seen what they would."""
        self.is_filtered = False
        """Whether the reply is held for filters."""
        self.keep: Callable[[], Awaitable[None]] | None = None
        """On a resume, notes what the calls that were waiting have done."""
        self.settled: dict[str, str] = {}
        """Results of the calls that the user answered, which a helper's messages would not show."""
        self.seen: set[str] = set()
        """Ids of the messages that are in the reply already, or do not belong there."""
        self.replayed: set[str] = set()
        """Ids of the messages that ask again for the calls that were waiting."""
        self.spoken: dict[str, str] = {}
        """By a ThoughtEvent's text, what the model said aloud. The rest is reasoning."""
        self.asides: dict[str, tuple[object, str]] = {}
        """By id, each ThoughtEvent as it was given to the owner's code."""
        self.handoffs: set[str] = set()
        self.cause: Exception | None = None
        """A team reports it only as text."""
        self.error: ApiError | None = None
        """Fails the turn, although AutoGen would carry on after a tool's failure."""

    def token_for_a_call(self) -> CancellationToken:
        """McpWorkbench links a coroutine to its token, whose `cancel` then raises."""
        token = CancellationToken()

        def cancel() -> None:
            with suppress(AttributeError):
                token.cancel()

        self.token.add_callback(cancel)
        return token

    def refuse(self, remedy: str) -> ApiError:
        """Fail the turn, and return what to raise."""
        self.error = ApiError("turn_failed", remedy)
        return self.error

    def word_questions(self, said: str) -> None:
        for place, call in enumerate(self.waiting):
            if said and call.id in self.unworded:
                self.questions[call.id] = said
                self.waiting[place] = ToolCall(call.id, call.tool, {"value": said})

    def wait_for(self, node: Node, calls: Sequence[ToolCall], pause: Json) -> BaseException:
        """Note a pause, and return what to raise."""
        place = self.places[node]
        if not place.can_pause or place.pause or IN_FUNCTION.get():
            return self.refuse(
                f"{node.name} cannot wait for the user from inside a function. Make it a member "
                "of a team, an attribute of an agent, an AgentTool or a TeamTool.",
            )
        place.pause = pause
        self.waiting += calls
        return Paused()


def dump(messages: Iterable[BaseMessage]) -> list[Any]:
    return [message.dump() for message in messages]


def restore(dumped: Iterable[Json]) -> list[Any]:
    """Only a team has a register of kinds of message, and not of those in its helpers."""
    root: Any = BaseMessage
    kinds = {kind.__name__: kind for kind in inspection.walk(root, type.__subclasses__)}
    return [kinds[message["type"]].load(message) for message in dumped]
