"""The contract between the turn loop and a framework."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

from ..core.context import TurnContext, current_turn
from ..core.errors import ApiError
from ..core.events import Answers, Prompt, TextMessage, ToolCall
from ..providers.calls import ModelCall, ModelCalls, Tape
from ..providers.contract import Wire
from ..providers.exchange import Exchange
from ..window.window import last_turns
from .approvers import NO_APPROVERS, Approvers
from .reply import Reply
from .tool_calls import ToolCalls

T = TypeVar("T")
QUESTION = "interrupt"
"""The tool that a question is shown as a call of, when no real tool asked it."""


@dataclass(frozen=True)
class ExternalTool:
    """A tool that the server adds to the agent. With no `call`, the client runs it."""

    name: str
    description: str
    parameters: dict[str, Any]
    call: Callable[[dict[str, Any]], Awaitable[str]] | None = None
    needs_approval: bool = False


@dataclass(frozen=True)
class Setup:
    """What an adapter is built with, beside the agent."""

    context: Callable[[TurnContext], Any] | None = None
    """The owner's way to make the framework's context object, to be called for each turn."""
    memory: Any = None
    """The extra `memory`'s bridge to this framework's own interfaces, if the project has it."""
    approvers: Approvers = NO_APPROVERS
    finished_builds: Sequence[Any] = ()
    """For its `Builder`: the agents that were awaited or entered on its behalf."""
    repeatable: Collection[str] = ()
    """The names of the tools and steps that a resumed job may run again, if one was cut off."""


@dataclass(frozen=True)
class Outcome:
    """The state to save, as JSON values. The turn is paused if any call is waiting."""

    state: Any
    waiting: Sequence[ToolCall] = ()
    """For approval, for the answer to a question, or for the client to run them."""
    questions: Mapping[str, Any] = field(default_factory=dict)
    """By the id of a waiting call: what it asks the user, as text or JSON."""
    in_client: Sequence[str] = ()
    """Ids of waiting calls that the client runs, beside those of `Run.client_tools`."""
    output: Any = None
    """The framework's final output, if that is not the last message's text."""
    unfiltered: bool = False
    """At a pause: a filter that runs later may still change or refuse the reply so far. If it is
    held, only the calls with no result go out, and the rest opens the next turn's reply."""


class Recorder(ABC):
    """A turn's feature that records its steps, and replays those of an earlier run."""

    @abstractmethod
    def begin(self, run: "Run", context: TurnContext) -> TurnContext:
        """The agent is about to run. Returns what it gets as `current_turn()`."""

    @abstractmethod
    def tape(self, exchange: Exchange, wire: Wire, url: str, body: dict[str, Any]) -> Tape:
        """Takes the exchange's place, for one request to the model."""

    @abstractmethod
    def around(self, kind: str, runs: Any, *facts: Any) -> Any: ...

    @abstractmethod
    def owners_context(self, make: Callable[[TurnContext], Any], turn: TurnContext) -> Any: ...

    @abstractmethod
    def expose(self, parts: dict[str, Any]) -> None: ...


@dataclass(frozen=True)
class Run:
    state: Any
    """A private copy of the last `Outcome.state`. None starts a session, from `seed`."""
    seed: Sequence[TextMessage]
    input: Prompt | Answers
    """Answers are to every call that the last turn left waiting."""
    instructions: str | None
    """Added to the agent's own for this turn, and never stored."""
    tools: Sequence[ExternalTool]
    history_turns: int
    reply: Reply
    model_calls: ModelCalls
    tool_calls: ToolCalls
    progress: Callable[[str, str], None]
    """A message and its call's id, from a tool that reports in the framework's own way."""
    hold: Callable[[Sequence[str]], None] = lambda filters: None
    """For an agent that is built for each turn: its `Adapter.filters`, before it runs."""
    settled: Sequence[tuple[ToolCall, str]] = ()
    """With a prompt: `state` is of a pause that ended unfinished, and its calls had these results.
    Put them into the history, with these arguments, and forget the pause. Nothing of it runs."""
    recorder: Recorder | None = None
    state_updates: list[Callable[[Any], Any]] = field(default_factory=list)

    def keep_state(self, update: Callable[[Any], Any]) -> None:
        """On a resume: `update` writes what tools have stored so far into a fresh copy of `state`,
        and returns that. It is called before model calls, on their threads, and on failure."""
        self.state_updates[:] = [update]

    @property
    def answers(self) -> Answers:
        return self.input if isinstance(self.input, Answers) else Answers()

    @property
    def client_tools(self) -> set[str]:
        return {tool.name for tool in self.tools if tool.call is None}

    def model_call(self, agent: str, *, helper: bool) -> ModelCall:
        """The ticket for one call, or an error if the turn may make no more.

        A `helper` is anything but an agent that holds the conversation: a tool's agent, a guard,
        a selector, a summariser. When in doubt, it is one, and then cannot cost any history.
        """
        return self.model_calls.begin(agent, helper, self.tool_calls.step(self.tool_calls.around()))

    def recorded(self, kind: str, runs: Any, *facts: Any) -> Any:
        """`runs`, which runs a tool's own code. If the turn's steps are recorded, it goes through
        the function `kind` in this framework's file in turns/recordings/bridges."""
        return self.recorder.around(kind, runs, *facts) if self.recorder else runs

    def owners_context(self, make: Callable[[TurnContext], Any]) -> Any:
        """What `context=` makes for this turn. Tools may write to it."""
        turn = current_turn()
        return self.recorder.owners_context(make, turn) if self.recorder else make(turn)

    def expose(self, **parts: Any) -> None:
        """To that file: objects of this turn that tools write to."""
        if self.recorder:
            self.recorder.expose(parts)

    def instructed(self, own: str | None) -> str:
        """The agent's instructions, then the turn's."""
        return "\n\n".join(filter(None, (own, self.instructions)))

    def window(self, history: Sequence[T], starts_turn: Callable[[T], bool]) -> list[T]:
        """The whole turns of `history` that the model may see beside this one."""
        if isinstance(self.input, Answers) or not self.history_turns:
            return list(history)
        return last_turns(history, starts_turn, self.history_turns - 1)


RUN: ContextVar[Run | None] = ContextVar("run", default=None)
"""For hooks on objects that all sessions share. Outside a turn they must do nothing."""


class Adapter(Protocol):
    """Built at start-up from what the owner gave, which it reads through a `Builder`, and a
    `Setup`. It raises StartupError if it cannot keep that agent's state whole and apart from other
    sessions'. Another adapter may have prepared the same objects, and may go on using them."""

    framework: str
    filters: Sequence[str]
    """For the log: whatever in the agent may change or refuse its text or a tool's result, and
    whatever cannot be judged. Unless it is empty, replies are held."""

    input_schema: dict[str, Any] | None
    """The JSON Schema of what it takes in place of messages, if it takes none."""

    def check_input(self, prompt: Prompt) -> None:
        """Raise `invalid_request` if the agent cannot take this text, or this `input`."""

    def check_tools(self, tools: Sequence[ExternalTool]) -> None:
        """Raise `invalid_request` if these cannot be added, as when the agent has one's name."""

    def parameters(self, tool: str) -> dict[str, Any] | None:
        """The JSON Schema of one of the agent's tools, if it is known before a turn."""

    async def run(self, run: Run) -> Outcome:
        """Run one turn. Many run at once, so nothing of a session may outlive the call.

        Make every model call under `run.model_call` and pass every tool call through
        `run.tool_calls`, helpers' too, and tell `run.reply` what the user is to see.

        Pause for approval, in place of `tool_calls.before`, at a call that `tool_calls.must_ask`.

        Raise if the turn did not finish; its state is not saved, and nothing needs undoing. Raise
        UnreadableStateError, before any event, if `run.state` does not fit the agent. When
        cancelled, stop the framework's background work: nobody waits for that.
        """


def refuse_name_clash(tools: Sequence[ExternalTool], taken: set[str]) -> None:
    for tool in tools:
        if tool.name in taken:
            raise ApiError(
                "invalid_request", f"The agent already has a tool named {tool.name!r}. Rename one."
            )
        taken = taken | {tool.name}


def refuse_input(prompt: Prompt) -> None:
    """For an agent that takes messages."""
    if prompt.input is not None:
        raise ApiError("invalid_request", "This agent takes text. Send `prompt`, not `input`.")
