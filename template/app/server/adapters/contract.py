"""The contract between the turn loop and a framework."""

import json
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from app.server.errors import ApiError
from app.server.events import Event, TextMessage, ToolCall

T = TypeVar("T")
DENIED = "The user denied this tool call."


@dataclass(frozen=True)
class ExternalTool:
    """A tool that the server adds to the agent. With no `call`, the client runs it."""

    name: str
    description: str
    parameters: dict[str, Any]
    call: Callable[[dict[str, Any]], Awaitable[str]] | None = None


@dataclass(frozen=True)
class Run:
    """One turn's input: a `prompt`, or else `answers` to every call that the last turn left."""

    state: Any
    """A private copy of the last `Outcome.state`. None starts a session, from `seed`."""
    seed: Sequence[TextMessage]
    prompt: str | None
    answers: dict[str, bool | str]
    """By call id: whether the call is approved, or the result of a client's tool."""
    instructions: str | None
    """Added to the agent's own for this turn, and never stored."""
    tools: Sequence[ExternalTool]
    history_turns: int
    emit: Callable[[Event], None]
    """Call it on the event loop. A repeat of an unanswered call, or of a result, is ignored."""
    count_model_call: Callable[[], None]
    """Call it before each model call, from any thread. Past the limit it fails the turn."""
    add_usage: Callable[[int, int], None]

    def window(self, history: Sequence[T], starts_turn: Callable[[T], bool]) -> list[T]:
        """The whole turns of `history` that the model may see beside this one."""
        starts = [index for index, item in enumerate(history) if starts_turn(item)]
        keep = self.history_turns - 1
        if self.prompt is None or keep < 0 or len(starts) <= keep:
            return list(history)
        return list(history[starts[-keep] :]) if keep else []


@dataclass(frozen=True)
class Outcome:
    """The state to save, as JSON values. The turn is paused if any call waits for an answer."""

    state: Any
    approvals: Sequence[ToolCall] = ()
    client_calls: Sequence[ToolCall] = ()


class Adapter(Protocol):
    """Built once at start-up from `build_agent`, raising StartupError if it cannot keep that
    agent's state whole and apart from other sessions'."""

    framework: str

    def check_tools(self, tools: Sequence[ExternalTool]) -> None:
        """Raise `invalid_request` if these cannot be added, as when the agent has one's name."""

    async def run(self, run: Run) -> Outcome:
        """Run one turn. Many run at once, so nothing of a session may outlive the call.

        Raise if the turn did not finish; nothing is saved then, and nothing needs undoing. Raise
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


def parse_arguments(arguments: Any) -> dict[str, Any]:
    """A call's arguments as an object, even where the model wrote broken JSON."""
    if isinstance(arguments, str):
        try:
            arguments = json.loads(arguments or "{}")
        except ValueError:
            return {"raw": arguments}
    return arguments if isinstance(arguments, dict) else {"raw": arguments}


def result_text(result: Any) -> str:
    return (
        result if isinstance(result, str) else json.dumps(result, ensure_ascii=False, default=str)
    )
