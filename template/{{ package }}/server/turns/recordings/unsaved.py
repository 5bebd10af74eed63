"""A log that keeps nothing, for a feature that wants each tool's `outcome`, or gives one."""

from typing import Any, Self

from ...core.events import ToolCall
from ..values import Prepared
from .log import StepLog
from .tools import INSIDE, Take
from .writes import Watch


class UnsavedLog(StepLog):
    def __init__(self, prepared: Prepared) -> None:
        super().__init__(prepared, (), None)

    def is_repeatable(self, call: ToolCall) -> bool:
        """The turn is never run again, so it need not fail to prevent that."""
        return True

    def take(self, kind: str, call: ToolCall, watches: list[Watch], pauses: Any) -> Take:
        is_step = self.run.tool_calls.step(call.id)
        return (Take if is_step else _MadeAStep)(self, kind, call, watches, pauses)


class _MadeAStep(Take):
    """Such as a workflow's function, or `current_turn().step()`, which features do not see."""

    async def __aenter__(self) -> Self:
        steps, calls, outer = self.log.run.model_calls.steps, self.log.run.tool_calls, INSIDE.get()
        parent = outer._step if outer else calls.step(calls.around())
        self._step = steps.begin("tool", self._call.tool, "", parent=parent)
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
