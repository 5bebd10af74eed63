"""Tools that the server adds, and interrupts as calls that wait for an answer."""

import copy
import re
from collections.abc import Iterable
from typing import Any

from pydantic_core import to_jsonable_python
from strands import ToolContext
from strands.interrupt import Interrupt
from strands.tools.tools import PythonAgentTool

from app.server.adapters.contract import (
    QUESTION,
    ExternalTool,
    Outcome,
    Run,
)
from app.server.events import ToolCall

IN_CLIENT = "client_result"
# An interrupt has no field for its call. Inside a helper, its id also has a prefix.
CALL_ID = re.compile(r"v1:(?:before_)?tool_call:(.*):[^:]+$", re.S)


def as_tool(tool: ExternalTool) -> PythonAgentTool:
    async def call(use: Any, /, **state: Any) -> Any:
        if tool.call:
            text = await tool.call(use["input"])
        else:
            text = ToolContext(use, state["agent"], state).interrupt(IN_CLIENT)
        return {"toolUseId": use["toolUseId"], "status": "success", "content": [{"text": text}]}

    schema = {"json": copy.deepcopy(tool.parameters)}  # Strands fills in what it finds missing
    spec: Any = {"name": tool.name, "description": tool.description, "inputSchema": schema}
    return PythonAgentTool(tool.name, spec, call)


def outcome(
    agents: dict[str, Any], interrupts: Iterable[Interrupt], calls: dict[str, ToolCall]
) -> Outcome:
    pauses: dict[str, str] = {}
    waiting: dict[str, ToolCall] = {}
    for item in interrupts:
        found = CALL_ID.search(item.id)
        if not (call := calls.get(found[1]) if found else None):
            reason = to_jsonable_python(item.reason, fallback=str)
            call = ToolCall(item.id, QUESTION, {"name": item.name, "reason": reason})
        pauses[item.id] = call.id
        waiting[call.id] = call
    return Outcome({"agents": agents, "pauses": pauses}, list(waiting.values()))


def responses(run: Run) -> list[Any]:
    given = {call: said.value for call, said in run.answers.decisions.items()}
    given |= run.answers.results
    return [
        {"interruptResponse": {"interruptId": name, "response": given[call]}}
        for name, call in run.state["pauses"].items()
    ]
