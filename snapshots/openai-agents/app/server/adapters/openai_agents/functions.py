"""Serves a function of the prompt. The agents that it runs are helpers."""

from collections.abc import Callable
from typing import Any

from agents import Agent
from agents.result import RunResultBase
from pydantic_core import to_jsonable_python

from ...core.errors import ApiError, GuardrailError
from ..contract import Outcome, Run
from ..functions import call
from ..tool_calls import result_text
from .state import State
from .tool_calls import TRIPWIRES

UNFINISHED = (
    "The turn was not saved: the function returned a run that has not finished. To pause for an "
    "approval, serve the agent itself."
)


async def run_function(function: Callable[..., Any], run: Run, state: State) -> Outcome:
    try:
        output = await call(function, state.history[-1]["content"], Agent)
    except TRIPWIRES:
        raise GuardrailError from None
    if isinstance(output, RunResultBase) and (output := output.final_output) is None:
        raise ApiError("turn_failed", UNFINISHED)
    output = "" if output is None else to_jsonable_python(output)
    run.reply.end(result_text(output))
    saved = {"history": [], "agents": list(state.team.agents)}
    return Outcome(saved | state.beside_history(state.agent, is_paused=False), output=output)
