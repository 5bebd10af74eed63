"""Puts a workflow's gated functions through the approval seam. No plugin sees them run."""

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from typing import Any

from google.adk.agents import Context
from google.adk.workflow import FunctionNode

from ...core.errors import ApiError
from ..contract import RUN
from ..tool_calls import as_call
from . import private
from .stored import plain


async def run_function(
    original: Callable[..., AsyncGenerator[Any]], node: FunctionNode, ctx: Context, node_input: Any
) -> AsyncGenerator[Any]:
    run, call_id = RUN.get(), private.interrupts.confirmation_interrupt_id(ctx.node_path)
    answer = ctx.resume_inputs.get(call_id) if node.require_confirmation else None
    if run and answer and private.interrupts.parse_tool_confirmation(answer).confirmed:
        # One that was approved earlier has paused again inside, and is meant to be entered anew.
        is_new = call_id in run.answers
        verdict = run.tool_calls.before(as_call(call_id, node.name, {})) if is_new else None
        if isinstance(verdict, str) or ctx.attempt_count > 1:
            reason = f"the approved step {node.name} failed, and is not run again"
            raise ApiError("turn_failed", f"The turn failed and was not saved: {reason}.")
        if verdict:
            # ADK binds them anew, from a state that may have changed since they were shown.
            bound = private.arguments(node, ctx, node_input)
            approved = verdict.arguments.items()
            changed = {name: value for name, value in approved if plain(bound.get(name)) != value}
            node = private.with_arguments(node, bound, changed)
    async with aclosing(original(node, ctx=ctx, node_input=node_input)) as items:
        async for item in items:
            yield item
