"""The server's own middleware around each tool call."""

from agent_framework import (
    FunctionInvocationContext,
    FunctionMiddleware,
    MiddlewareFailure,
    MiddlewareTermination,
)
from agent_framework.exceptions import ToolException, UserInputRequiredException

from ..tool_calls import ALREADY_RAN, as_call
from ..tool_errors import tool_failure
from . import private
from .stage import STAGE, Next
from .tools import names_of, text_of

OUTCOME = "agent_server_outcome"
STOPPED = "Error: this call was stopped before it gave a result. It may have run."
MISFIT = "Error: the tool did not run, since it cannot take these arguments."


class Gate(FunctionMiddleware):
    """The first before a tool."""

    def __init__(self, detailed: bool) -> None:
        self._detailed = detailed

    async def process(self, context: FunctionInvocationContext, call_next: Next) -> None:
        if not (stage := STAGE.get()):
            return await call_next()
        tool_calls = stage.run.tool_calls
        call = as_call(context.metadata["call_id"], context.function.name, context.arguments)
        if isinstance(verdict := tool_calls.before(call), str):
            context.result = verdict
            return
        if verdict != call:
            context.arguments = verdict.arguments
        try:
            await call_next()
        except (MiddlewareFailure, MiddlewareTermination, UserInputRequiredException) as ending:
            result = context.result if isinstance(ending, MiddlewareTermination) else None
            has_none = result is None or getattr(result, "user_input_request", False)
            tool_calls.after(call.id, STOPPED if has_none else text_of(result))
            raise
        except Exception as error:
            is_quoted = self._detailed and call.tool not in names_of(stage.run.tools)
            if is_quoted or private.is_about_arguments(error):
                tool_calls.after(call.id, f"Error: {error}" if is_quoted else MISFIT)
                raise
            text = tool_failure(error)
            tool_calls.after(call.id, text)
            stage.wordings[context.metadata["function_call_occurrence_id"]] = text
            # The framework counts failures in a row, and keeps their text in the history.
            raise ToolException(text, log_level=None) from None
        tool_calls.after(call.id, text_of(context.result))


class Once(FunctionMiddleware):
    """After the agent's own. If one of them tries an approved call again, it ends as it did."""

    async def process(self, context: FunctionInvocationContext, call_next: Next) -> None:
        stage, notes = STAGE.get(), context.metadata
        if not (stage and notes["call_id"] in stage.run.answers and "approval_response" in notes):
            return await call_next()
        if OUTCOME not in notes:
            notes[OUTCOME] = ALREADY_RAN  # which stays if a timeout cancels it
            try:
                await call_next()
                notes[OUTCOME] = context.result
            except Exception as error:
                notes[OUTCOME] = error
        if isinstance(notes[OUTCOME], Exception):
            raise notes[OUTCOME]
        context.result = notes[OUTCOME]


ONCE = Once()
