"""Sees every tool call of a turn. As for model calls, the layers of all clients are wrapped."""

from collections.abc import Callable, Sequence
from functools import cache, partial, wraps
from typing import Any, cast

from agent_framework import (
    ChatMiddlewareLayer,
    ChatResponse,
    FunctionInvocationContext,
    FunctionInvocationLayer,
    FunctionMiddleware,
    Message,
    MiddlewareFailure,
    MiddlewareTermination,
    ResponseStream,
)
from agent_framework.exceptions import ToolException, UserInputRequiredException

from ...core.errors import ToolError
from ..tool_calls import ALREADY_RAN, as_call
from ..tool_errors import tool_failure
from . import private
from .events import Events
from .limits import lift_rounds
from .scope import SCOPE, Next, Scope
from .sharing import check_session
from .tools import StandIn, gate, names_of, text_of

OUTCOME = "agent_server_outcome"
STOPPED = "Error: this call was stopped before it gave a result. It may have run."
FAILED = "Error: Function failed."
"""The framework's own words."""
MISFIT = "Error: the tool did not run, since it cannot take these arguments."


@cache
def watch_tool_calls() -> None:
    for layer, wrap in ((FunctionInvocationLayer, _gated), (ChatMiddlewareLayer, _shown)):
        patched: Any = layer
        patched.get_response = wrap(patched.get_response)


def _gated(get_response: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(get_response)
    def gated(client: Any, *args: Any, **kwargs: Any) -> Any:
        if not any(isinstance(each, Gate) for each in client.function_middleware):
            detailed = client.function_invocation_configuration.get("include_detailed_errors")
            client.function_middleware.insert(0, Gate(bool(detailed)))
        if scope := SCOPE.get():
            lift_rounds(client)
            check_session(scope, (kwargs.get("client_kwargs") or {}).get("session"))
            kwargs["middleware"] = [*(kwargs.get("middleware") or ()), ONCE]
        return get_response(client, *args, **kwargs)

    return gated


def _shown(get_response: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(get_response)
    def shown(client: Any, messages: Sequence[Message], **kwargs: Any) -> Any:
        if not (scope := SCOPE.get()):
            return get_response(client, messages, **kwargs)
        given = kwargs.get("client_kwargs") or {}
        events = scope.served.get(given.get("session"))
        for message in reversed(messages):
            if message.role != "tool":
                break
            for content in message.contents:
                (scope.show_result if events else scope.reword)(content)
        response = get_response(client, messages, **kwargs)
        if events and isinstance(response, ResponseStream):
            tools = (kwargs.get("options") or {}).get("tools")
            response.with_result_hook(partial(_show_calls, scope, events, tools))
        return response

    return shown


def _show_calls(
    scope: Scope, events: Events, tools: list[Any] | None, response: ChatResponse[Any]
) -> None:
    """Calls stream in pieces. Here they are whole, past the owner's filters, and have not run."""
    calls = [c for m in response.messages for c in m.contents if c.type == "function_call"]
    for call in calls:
        events.pause()
        scope.show_call(call)
    if tools and scope.run.tool_calls.approvers.rules:
        asked = (as_call(call.call_id, call.name, call.arguments) for call in calls)
        gate(tools, {call.tool for call in asked if scope.run.tool_calls.must_ask(call)})
    if tools and len(calls) > 1:  # beside a call that pauses, an unknown one would pause too
        tools += map(StandIn, {call.name or "" for call in calls} - names_of(tools))


class Gate(FunctionMiddleware):
    """The first before a tool."""

    def __init__(self, detailed: bool) -> None:
        self._detailed = detailed

    async def process(self, context: FunctionInvocationContext, call_next: Next) -> None:
        if not (scope := SCOPE.get()):
            return await call_next()
        tool_calls = scope.run.tool_calls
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
            is_quoted = self._detailed and call.tool not in names_of(scope.run.tools)
            if is_quoted or private.is_about_arguments(error):
                tool_calls.after(call.id, f"Error: {error}" if is_quoted else MISFIT)
                raise
            text = tool_failure(error)  # which logs it
            text = text if isinstance(error, ToolError) else FAILED
            tool_calls.after(call.id, text)
            scope.wordings[context.metadata["function_call_occurrence_id"]] = text
            # The framework counts failures in a row, and keeps their text in the history.
            raise ToolException(text, log_level=None) from None
        tool_calls.after(call.id, text_of(context.result))


class Once(FunctionMiddleware):
    """After the agent's own. If one of them tries an approved call again, it ends as it did."""

    async def process(self, context: FunctionInvocationContext, call_next: Next) -> None:
        scope, notes = SCOPE.get(), context.metadata
        if scope:
            call_next = cast(Next, scope.run.recorded("tool", call_next, context))
        if not (scope and notes["call_id"] in scope.run.answers and "approval_response" in notes):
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
