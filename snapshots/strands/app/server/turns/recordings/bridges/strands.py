"""Strands: a tool gives events, and may write to its agent's state and to the invocation's."""

from collections.abc import AsyncGenerator, Collection
from contextlib import aclosing
from dataclasses import replace
from functools import partial
from typing import Any

from strands import Agent, ToolContext
from strands.interrupt import InterruptException
from strands.middleware import ExecuteToolContext, ToolResultEvent

from ....adapters.strands import state, tool_calls
from ....adapters.strands.messages import call_of, result
from ....adapters.strands.scope import SCOPE
from ..log import StepLog
from ..values import pack, pack_error, unpack, unpack_error
from ..writes import Json, Watch

ENTERED_AGAIN = (
    "strands.agent._agent_as_tool",
    "strands.multiagent.swarm",
    "strands.tools.structured_output",
)
"""The modules of the tools that only steer the run. A helper's own steps are recorded."""
OF_THE_LOOP = ("agent", "model", "messages", "system_prompt", "tool_config")
PREFIXES = ("event_loop_", "strands", "_")


async def tool(
    log: StepLog, proceed: Any, context: ExecuteToolContext
) -> AsyncGenerator[Any, None]:
    code = getattr(context.tool, "_tool_func", type(context.tool))
    if not context.tool or str(code.__module__).startswith(ENTERED_AGAIN):
        async for event in proceed(context):
            yield event
        return
    call, agent, last = call_of(context.tool_use), context.agent, None
    helpers: Json = log.parts.setdefault("helpers", {})
    watches = (
        _state_of(agent),
        Watch.part_of(context.invocation_state, partial(_is_a_tools, log, context)),
        Watch(id(helpers), lambda: helpers),
    )
    tools, before = set(agent.tool_names), dict(helpers)
    async with log.tool(call, *watches, pauses=InterruptException) as take:
        if take.runs:
            async with aclosing(proceed(context)) as events:
                async for event in events:
                    if isinstance(event, ToolResultEvent) or "tool_interrupt_event" in event:
                        last = event
                    else:
                        yield event
            if not isinstance(last, ToolResultEvent):
                take.unkept = "paused"
                asked = last["tool_interrupt_event"]["interrupts"] if last else ()
                take.asks = [pack([each.name, each.reason]) for each in asked]
            elif tools != set(agent.tool_names):
                take.unkept = "lost"
            else:
                take.result = [last.tool_result, _failure(last.exception)]
                helpers |= await _histories(log, take.helpers)
    if take.asks and not take.runs:
        name, reason = unpack(take.asks[0])
        ToolContext(context.tool_use, agent, context.invocation_state).interrupt(name, reason)
    if take.text is not None:
        last = ToolResultEvent(result(call.id, take.text))
    elif not take.runs:
        changed = {path for path in helpers if helpers[path] != before.get(path)}
        await _restore(log, {path: helpers[path] for path in changed})
        given, error = take.result
        given["toolUseId"] = call.id
        last = ToolResultEvent(given, exception=error and unpack_error(error))
    if last:
        yield last


def _failure(error: Exception | None) -> Json | None:
    """One that explains itself is in the result, and only its traceback says that it may stay."""
    return pack_error(error) if error and not tool_calls.explains_itself(error) else None


def _is_a_tools(log: StepLog, context: ExecuteToolContext, key: str) -> bool:
    is_as_given = log.parts["given"].get(key, log) is context.invocation_state.get(key)
    return not (key in OF_THE_LOOP or is_as_given or key.startswith(PREFIXES))


def _state_of(agent: Any) -> Watch:
    held = agent.state

    def write(values: Json, changed: Collection[str]) -> None:
        for key in changed:
            held.set(key, values[key]) if key in values else held.delete(key)

    return Watch(id(held), held.get, write)


async def _histories(log: StepLog, names: Collection[str]) -> Json:
    """Of the lasting agents that a function has called, which a replay does not enter."""
    scope, found = SCOPE.get(), {}
    for path, member in log.parts["session"]._members.items():
        runner = member.runner
        if scope and isinstance(runner, Agent) and member.lasts and runner in scope.members:
            name = scope.members[runner].path or runner.name
            if name in names and runner not in scope.speakers | scope.streaming:
                found[path] = await state._dump(runner, scope)
    return found


async def _restore(log: StepLog, histories: Json) -> None:
    for path, saved in histories.items():
        if (scope := SCOPE.get()) and (member := log.parts["session"]._members.get(path)):
            scope.meet(member.runner)
            await state._load(member.runner, saved, replace(log.run, history_turns=0))
