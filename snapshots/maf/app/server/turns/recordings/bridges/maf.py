"""Microsoft Agent Framework: a tool gives contents, and may write to its session's state."""

from typing import Any

from agent_framework import FunctionInvocationContext
from agent_framework.exceptions import UserInputRequiredException

from ....adapters.maf import private
from ....adapters.maf.scope import Next
from ....adapters.maf.tools import StandIn, names_of
from ....adapters.tool_calls import as_call
from ..log import StepLog
from ..writes import Watch


async def tool(log: StepLog, call_next: Next, context: FunctionInvocationContext) -> None:
    if private.wrapped_agent(context.function) or isinstance(context.function, StandIn):
        return await call_next()  # a helper's own steps are recorded
    call = as_call(context.metadata["call_id"], context.function.name, context.arguments)
    state, tools = context.session.state if context.session else {}, names_of(context.tools or ())
    watch = Watch.part_of(state, lambda key: not _is_frameworks(key, state.get(key)))
    async with log.tool(call, watch, pauses=UserInputRequiredException) as take:
        if take.runs:
            await call_next()
            take.result = context.result
            take.unkept = None if names_of(context.tools or ()) == tools else "lost"
    context.result = take.result if take.text is None else take.text


def _is_frameworks(key: str, value: Any) -> bool:
    """The replay makes these anew: a history, and notes about the calls that are under way."""
    is_history = isinstance(value, dict) and "messages" in value
    return is_history or key.startswith(("_function_", "_agent_framework", "tool_approval"))
