"""Shell, patch, computer and custom tools, which the SDK runs with no guardrail before them."""

import inspect
from collections.abc import Callable
from traceback import walk_tb
from typing import Any

from agents import Agent, ApplyPatchTool, CustomTool, ShellTool, apply_diff

from ...core.errors import ApiError, ToolError
from ..contract import Run
from ..tool_errors import tool_failure
from .calls import BUILT_IN, as_dict, read_call


def check_new(run: Run, agent: Agent, raw_item: Any) -> None:
    """Hooks are not told which call such a tool is about to run, so the call is checked when the
    model makes it and when it is approved."""
    item = as_dict(raw_item)
    if item["type"] in BUILT_IN or _stands_for_patch(agent, item):
        verdict = run.tool_calls.before(read_call(item))
        stop_at(verdict if isinstance(verdict, str) else None)


def is_as_approved(run: Run, raw_item: Any) -> bool:
    verdict = run.tool_calls.before(call := read_call(raw_item))
    if isinstance(verdict, str):
        return False
    return _set_in(verdict.arguments) == _set_in(call.arguments)


def stop_at(objection: str | None) -> None:
    if objection is not None:
        raise ApiError("turn_failed", "The agent tried to run a call that was already answered.")


def hide_errors(agent: Agent) -> None:
    """The SDK gives the model the text of whatever these tools raise."""
    for tool in agent.tools:
        if isinstance(tool, ShellTool) and tool.executor:
            tool.executor = _Discreet.around(tool.executor)
        elif isinstance(tool, CustomTool):
            tool.on_invoke_tool = _Discreet.around(tool.on_invoke_tool)
        elif isinstance(tool, ApplyPatchTool):
            tool.editor = _Discreet.around(tool.editor)


class _Discreet:
    """Stands for a function, or for an object and its methods."""

    def __init__(self, own: Callable[..., Any]) -> None:
        self._own = own

    @classmethod
    def around(cls, own: Any) -> Any:
        return own if isinstance(own, cls) else cls(own)

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._own, name)
        return _Discreet(found) if name in ("create_file", "update_file", "delete_file") else found

    async def __call__(self, *arguments: Any) -> Any:
        try:
            result = self._own(*arguments)
            return await result if inspect.isawaitable(result) else result
        except Exception as error:
            *_, (frame, _line) = walk_tb(error.__traceback__)
            if frame.f_globals is apply_diff.__globals__:  # it says what is wrong with a patch
                raise
            raise ToolError(tool_failure(error, corrects=True)) from None


def _stands_for_patch(agent: Agent, item: dict[str, Any]) -> bool:
    """The SDK takes a call of an unknown tool for a patch, if its name is like the patch tool's."""
    name = item.get("name") or ""
    own = {tool.name for tool in agent.tools if not isinstance(tool, ApplyPatchTool)}
    patches = ("apply_patch", *(t.name for t in agent.tools if isinstance(t, ApplyPatchTool)))
    return len(patches) > 1 and name not in own and name.strip().lower().startswith(patches)


def _set_in(arguments: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if value is not None}
