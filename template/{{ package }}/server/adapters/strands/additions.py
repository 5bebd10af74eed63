"""The tools and instructions that a protocol or an extra adds to a turn."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Any
from weakref import WeakSet

from strands import ToolContext
from strands.middleware import InvokeModelContext, InvokeModelStage
from strands.tools.tools import PythonAgentTool

from ..contract import ExternalTool, Run, refuse_name_clash
from .messages import result
from .pauses import APPROVAL, IN_CLIENT
from .scope import SCOPE, Scope

_instructed: WeakSet[Any] = WeakSet()


def check(tools: Sequence[ExternalTool], taken: set[str]) -> None:
    """Strands takes - and _ in a name for the same character."""
    taken = {name.replace("-", "_") for name in taken}
    refuse_name_clash([replace(t, name=t.name.replace("-", "_")) for t in tools], taken)


def add(scope: Scope) -> None:
    for agent in scope.speakers:
        for tool in scope.run.tools:
            agent.tool_registry.register_tool(_as_tool(tool, scope.run))
        if scope.run.instructions and agent not in _instructed:  # it may outlive the turn
            _instructed.add(agent)
            agent.add_middleware(InvokeModelStage.Input, _instruct)


def _as_tool(tool: ExternalTool, run: Run) -> PythonAgentTool:
    async def call(use: Any, /, **state: Any) -> Any:
        context = ToolContext(use, state["agent"], state)
        if not tool.call:
            return result(use["toolUseId"], context.interrupt(IN_CLIENT))
        if tool.needs_approval and not _was_approved(use["toolUseId"], run):
            context.interrupt(APPROVAL)
        return result(use["toolUseId"], await tool.call(use["input"]))

    schema = {"json": copy.deepcopy(tool.parameters)}  # Strands fills in what it finds missing
    spec: Any = {"name": tool.name, "description": tool.description, "inputSchema": schema}
    return PythonAgentTool(tool.name, spec, call)


def _was_approved(call_id: str, run: Run) -> bool:
    """By the agent's own gate too, so that nobody is asked twice. A denied call never gets here."""
    return call_id in run.answers.decisions and call_id not in run.state.get("questions", ())


def _instruct(context: InvokeModelContext) -> InvokeModelContext:
    """In each request, because a team resets its members' system prompts."""
    scope, own = SCOPE.get(), context.system_prompt
    if not (scope and scope.run.instructions and context.agent in scope.speakers):
        return context
    blocks: Any = [{"text": own}] if isinstance(own, str) else own or []
    blocks = [*blocks, {"text": scope.run.instructions}]
    if all(block.keys() == {"text"} for block in blocks):  # else it has cache points
        blocks = "\n\n".join(block["text"] for block in blocks)
    return context.replace(system_prompt=blocks)
