"""Shell, patch and custom tools, which the SDK runs with no guardrail before them."""

import inspect
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from traceback import walk_tb
from typing import Any

from agents import (
    ApplyPatchOperation,
    ApplyPatchTool,
    CustomTool,
    LocalShellTool,
    ShellCommandRequest,
    ShellTool,
    Tool,
    apply_diff,
)
from agents.tool_context import ToolContext

from ...core.errors import ToolError
from ...core.events import ToolCall
from ..tool_errors import tool_failure
from .items import read_call, running_call
from .scope import SCOPE, Scope

WRAPPED = {
    ShellTool: "executor",
    LocalShellTool: "executor",
    CustomTool: "on_invoke_tool",
    ApplyPatchTool: "editor",
}
_LATEST: ContextVar[tuple[str, bool]] = ContextVar("built_in_call", default=("", True))
"""The id of this task's call, which hooks are not told, and whether it may run."""


def equip(tools: Iterable[Tool]) -> None:
    for tool in tools:
        if (name := _field(tool)) and getattr(tool, name) and not is_checked(tool):
            setattr(tool, name, _Checked(getattr(tool, name)))


def is_checked(tool: Tool) -> bool:
    return isinstance(getattr(tool, _field(tool), None), _Checked)


def latest_id() -> str:
    return _LATEST.get()[0]


def _field(tool: Tool) -> str:
    return next((name for kind, name in WRAPPED.items() if isinstance(tool, kind)), "")


class _Checked:
    """Stands for a function, or for an object and its methods."""

    def __init__(self, own: Callable[..., Any]) -> None:
        self._own = own

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._own, name)
        return _Checked(found) if name in ("create_file", "update_file", "delete_file") else found

    async def __call__(self, request: Any, *rest: Any) -> Any:
        if (scope := SCOPE.get()) and (call := _new_call(scope, request)):
            given = scope.objection(call)
            _LATEST.set((call.id, given is None))
            if given is not None and given.startswith("Error:"):
                raise ToolError(given)  # so that the call's status says so too
            if given is not None:
                return given
        elif _LATEST.get() == (getattr(request, "call_id", None), False):
            return None
        runs = scope.run.recorded("built_in_tool", self._own, latest_id()) if scope else self._own
        try:
            result = runs(request, *rest)
            return await result if inspect.isawaitable(result) else result
        except Exception as error:  # the SDK gives the model its text
            *_, (frame, _line) = walk_tb(error.__traceback__)
            # `apply_diff` says what is wrong with a patch.
            if not scope or frame.f_globals is apply_diff.__globals__:
                raise
            raise ToolError(tool_failure(error, corrects=True)) from None


def _new_call(scope: Scope, request: Any) -> ToolCall | None:
    """None for a call's later patches: an editor is given them one by one."""
    match request:
        case ApplyPatchOperation():
            item = scope.model_items.pop(request.call_id or "", None)
            return item and read_call(item)
        case ToolContext():
            return running_call(request)
        case ShellCommandRequest():
            return read_call(request.data.raw)
    return read_call(request.data)
