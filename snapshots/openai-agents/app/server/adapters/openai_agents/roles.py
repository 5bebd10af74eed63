"""Makes the SDK pause at the calls that need a role's approval."""

import copy
import inspect
from typing import Any

from agents import FunctionTool, Tool

from ..tool_calls import ToolCalls, as_call
from .scope import SCOPE


def gated(tools: list[Tool]) -> list[Tool]:
    if not (scope := SCOPE.get()) or not (calls := scope.run.tool_calls).approvers.rules:
        return tools
    return [
        _asking(tool, calls)
        if isinstance(tool, FunctionTool) and tool.name in calls.approvers.rules
        else tool
        for tool in tools
    ]


def _asking(tool: FunctionTool, calls: ToolCalls) -> FunctionTool:
    """A copy, since the owner's own runs may use the tool too."""
    own = tool.needs_approval

    async def needs_approval(context: Any, arguments: dict[str, Any], call_id: str) -> bool:
        if calls.must_ask(as_call(call_id, tool.name, arguments)):
            return True
        needs = own(context, arguments, call_id) if callable(own) else own
        return await needs if inspect.isawaitable(needs) else needs

    asking = copy.copy(tool)
    asking.needs_approval = needs_approval
    return asking
