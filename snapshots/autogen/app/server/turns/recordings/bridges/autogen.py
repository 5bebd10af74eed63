"""AutoGen: a tool gives messages and a result. It has no state but the server's."""

from collections.abc import Mapping
from functools import wraps
from typing import Any

from autogen_agentchat.agents import CodeExecutorAgent
from autogen_core.code_executor import CodeResult
from autogen_core.tools import TextResultContent, ToolResult

from ....adapters.autogen.turn_agents import AGENTS
from ....core.events import ToolCall
from ..log import StepLog, current_log
from ..writes import Watch


async def tool(
    log: StepLog, run: Any, name: str, arguments: Mapping[str, Any], call_id: str
) -> list[Any]:
    agents = AGENTS.get()
    assert agents
    histories, before = agents._saved, dict(agents._saved)
    watch = Watch(id(histories), lambda: histories)
    async with log.tool(ToolCall(call_id, name, dict(arguments)), watch) as take:
        if take.runs:
            take.result = await run(name, arguments, call_id)
            if take.helpers:  # a replay does not enter the agents that it has called
                histories |= await agents.export()
    if take.text is not None:
        content = TextResultContent(content=take.text)
        return [ToolResult(name=name, result=[content], is_error=take.is_error)]
    for key in () if take.runs else agents._called.keys() & histories.keys():
        if histories[key] != before.get(key):
            await agents._called[key].load(histories[key])
    return list(take.result)


def _executing(execute: Any) -> Any:
    @wraps(execute)
    async def recorded(agent: Any, code_blocks: list[Any], cancellation_token: Any) -> Any:
        if not (log := current_log()):
            return await execute(agent, code_blocks, cancellation_token)
        call = ToolCall("", "execute_code", {"code": [block.code for block in code_blocks]})
        async with log.tool(call) as take:
            if take.runs:
                take.result = await execute(agent, code_blocks, cancellation_token)
        return take.result if take.text is None else CodeResult(exit_code=1, output=take.text)

    return recorded


CodeExecutorAgent.execute_code_block = _executing(CodeExecutorAgent.execute_code_block)  # type: ignore[method-assign]
