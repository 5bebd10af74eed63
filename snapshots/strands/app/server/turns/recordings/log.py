"""The feature that replays one turn's saved steps, then goes on live and saves each new one."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from ...adapters.contract import RUN, Recorder, Run
from ...core.context import TurnContext
from ...core.errors import ApiError
from ...core.events import ToolCall
from ...core.files import File
from ...core.steps import Step
from ...providers.contract import Wire
from ...providers.exchange import Exchange
from ...sessions.views import HeldSession
from ..values import Feature, Finished, Prepared
from . import bridges
from .contexts import Contexts
from .entries import Entries, Json, Recorded, Save
from .errors import CutOffError
from .models import Tape, restore_summary
from .order import Order
from .tools import INSIDE, NotingMemory, Take, note_file
from .writes import Watch, Writes

LEFT_OUT = (
    "The agent changed during this turn. These tools ran, and its reply does not show it: {}."
)
DOUBLED = (
    "These repeatable tools were interrupted and ran again. What they first wrote to the state may "
    "have been saved with a parallel call, and so be there twice: {}."
)


@cache
def bridge_to(framework: str) -> Any:
    """Call it at start-up too. It raises StartupError if the framework's insides have changed."""
    name = f"{bridges.__name__}.{framework.replace('-', '_')}"
    return import_module(name) if find_spec(name) else None


class StepLog(Feature, Recorder):
    """Add it to `prepared.features`. `save` is awaited on the turn's event loop, for one entry at
    a time: before a tool starts, and before a finished step's outcome reaches the framework."""

    run: Run
    context: TurnContext
    is_saved = True
    """If not, a tool that blocks the event loop has no save to wait for."""

    def __init__(self, prepared: Prepared, saved: Sequence[bytes], save: Save | None) -> None:
        self._turn, self._agent = prepared.turn, prepared.agent
        self._bridge = bridge_to(prepared.agent.adapter.framework)
        self.entries = Entries(prepared.turn, saved, save)
        self.order = Order(self.entries, self._may_repeat, self.check, self.fail)
        self.writes = Writes()
        self.contexts = Contexts()
        self.is_rerun = bool(saved)
        """Set it also if an earlier run has saved nothing."""
        self.old_calls, self.new_calls = set[str](), set[str]()
        """The ids of those that replayed replies ask for, and replies that this run has saved."""
        self.doubled: set[str] = set()
        self.running: set[Take] = set()
        self.parts: dict[str, Any] = {}
        """The adapter's, for its bridge."""

    def outcome_for(self, call: ToolCall, step: Step | None = None) -> Json | None:
        """Override it to answer a call that has no record, without running it: with the `outcome`
        of an earlier `Step`, whose writes are then made too, or with `{"text": ...}`."""
        return None

    def begin(self, run: Run, context: TurnContext) -> TurnContext:
        self.run, self.context = run, context
        self.contexts.add("request", context.context)
        for aside in self.entries.asides:
            restore_summary(run.model_calls, aside)

        def attach(file: File) -> None:
            context._attach(file)
            note_file(file)

        memory: Any = context._memory
        if not isinstance(memory, ApiError | None):
            memory = NotingMemory(memory)
        return replace(context, _attach=attach, _memory=memory, _once=self._once)

    def tape(self, exchange: Exchange, wire: Wire, url: str, body: Json) -> Tape:
        for take in inside.outers if (inside := INSIDE.get()) else ():
            take.helpers.add(exchange.call.step.name)
        return Tape(self, exchange, wire, url, body)

    def around(self, kind: str, runs: Any, *facts: Any) -> Any:
        return partial(getattr(self._bridge, kind), self, runs, *facts)

    def owners_context(self, make: Callable[[TurnContext], Any], turn: TurnContext) -> Any:
        return self.contexts.made_by(make, turn)

    def expose(self, parts: dict[str, Any]) -> None:
        self.parts.update(parts)

    def tool(self, call: ToolCall, *watches: Watch, pauses: Any = (), kind: str = "tool") -> Take:
        """`pauses` are the exceptions with which a tool waits for the user."""
        own = Watch.of(self.context.state), Watch.of(self.context.shared)
        return self.take(kind, call, [*own, *watches, self.contexts.watch], pauses)

    def take(self, kind: str, call: ToolCall, watches: list[Watch], pauses: Any) -> Take:
        return Take(self, kind, call, watches, pauses)

    def is_repeatable(self, call: ToolCall) -> bool:
        return call.tool in self._agent.repeatable and call.id not in self.run.answers

    def _may_repeat(self, step: Recorded) -> bool:
        return self.is_repeatable(ToolCall(step.id, step.name, {}))

    @property
    def failure(self) -> ApiError | None:
        return self._turn.error or self.run.model_calls.refusal

    def check(self) -> None:
        """The turn may have failed while a step waited."""
        if failure := self.failure:
            raise ApiError(failure.code, failure.message)

    def fail(self, error: ApiError) -> ApiError:
        """Ends the turn, even if the framework swallows the exception that this returns."""
        if not self.failure:  # or the turn may have begun anew, and this is a thread left behind
            self.run.model_calls.refusal, self.run.tool_calls.is_closed = error, True
            self._turn.stop_soon(error)
        return error

    async def before_commit(self, session: HeldSession, finished: Finished) -> None:
        await self.entries.saved()
        if names := sorted({step.name for step in self.order.left_out()}):
            finished.record.warnings.append(LEFT_OUT.format(", ".join(names)))
        if self.doubled:
            finished.record.warnings.append(DOUBLED.format(", ".join(sorted(self.doubled))))

    async def _once(self, name: str, function: Callable[[], Awaitable[Any]]) -> Any:
        async with self.tool(ToolCall("", name, {}), kind="step") as take:
            if take.runs:
                take.result = await function()
        if take.text is not None:
            raise CutOffError(name)
        return take.result


def current_log() -> StepLog | None:
    """For a bridge's patches, which all turns pass through."""
    return run.recorder if (run := RUN.get()) and isinstance(run.recorder, StepLog) else None
