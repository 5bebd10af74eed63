"""A log that keeps nothing, for a feature that wants each tool's `outcome`, or gives one."""

from typing import Any, Self

from ...adapters.contract import Run
from ...core.events import ToolCall
from ...core.steps import Step
from ...turns.recordings.log import StepLog
from ...turns.recordings.tools import INSIDE, Take
from ...turns.recordings.writes import Watch
from ...turns.values import Prepared


class UnsavedLog(StepLog):
    is_saved = False

    def __init__(self, prepared: Prepared) -> None:
        super().__init__(prepared, (), None)
        self.writes.may_lack = True

    def is_repeatable(self, call: ToolCall) -> bool:
        """The turn is never run again, so it need not fail to prevent that."""
        return True

    def before_step(self, step: Step) -> None:
        if not step.parent and (inside := INSIDE.get()) and inside.log is self and inside._step:
            step.parent = inside._step.id

    def take(self, kind: str, call: ToolCall, watches: list[Watch], pauses: Any) -> Take:
        is_step = self.run.tool_calls.step(call.id)
        return (Take if is_step else _MadeAStep)(self, kind, call, watches, pauses)


class _MadeAStep(Take):
    """Such as a workflow's function, or `current_turn().step()`, which features do not see."""

    async def __aenter__(self) -> Self:
        steps, calls = self.log.run.model_calls.steps, self.log.run.tool_calls
        self._step = steps.begin("tool", self._call.tool, "", parent=calls.step(calls.around()))
        steps.answer(self._step, self._call.arguments)
        try:
            return await super().__aenter__()
        except BaseException:
            steps.end(self._step)
            raise

    async def __aexit__(self, _: object, error: BaseException | None, __: object) -> None:
        try:
            await super().__aexit__(_, error, __)
        finally:
            assert self._step
            self.log.run.model_calls.steps.end(self._step)


def outside_tools(run: Run) -> list[dict[str, Any]]:
    """Those of MCP servers and of the client, which a replay cannot ask for."""
    return [
        {name: value for name, value in vars(tool).items() if name != "call"}
        | {"in_client": tool.call is None}
        for tool in run.tools
        if ".extras.memory." not in getattr(tool.call, "__module__", "")
    ]
