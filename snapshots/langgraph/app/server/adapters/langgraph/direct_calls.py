"""Puts the server around the model's calls that a node runs itself, with no ToolNode."""

from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.runnables import RunnableConfig, ensure_config
from langchain_core.tools import BaseTool
from langgraph.errors import GraphBubbleUp, GraphInterrupt, is_invalid_resume
from langgraph.types import interrupt

from ...core.errors import ToolError
from ...core.events import ToolCall
from ..tool_calls import as_call, result_text
from . import history, private
from .scope import ENTERED, SCOPE, Scope
from .tool_calls import ROLE_GATE, given_instead, raise_if_fatal, show_results, tool_message


def install(hand_built: Iterable[Any]) -> None:
    private.wrap(BaseTool, "run", _run)
    private.wrap(BaseTool, "arun", _arun)
    for node in (node for graph in hand_built for node in graph.nodes.values()):
        function = node.bound.afunc if private.functions(node.bound) else None
        if function and getattr(function, "func", None) is not _run_node:  # of an earlier adapter
            answers_errors = not (node.retry_policy or node.error_handler_node)
            node.bound.afunc = partial(_run_node, function, answers_errors)


@dataclass
class _Attempt:
    given: Any
    result: Any = None
    is_answered: bool = False


def _run(tool: BaseTool, run: Any, tool_input: Any, *rest: Any, **options: Any) -> Any:
    if (scope := SCOPE.get()) and not ENTERED.get():
        run = scope.run.recorded("direct_blocking", run)
    with _around(tool, tool_input, options.get("tool_call_id")) as attempt:
        if not attempt.is_answered:
            attempt.result = run(tool, attempt.given, *rest, **options)
    return attempt.result


async def _arun(tool: BaseTool, run: Any, tool_input: Any, *rest: Any, **options: Any) -> Any:
    if (scope := SCOPE.get()) and not ENTERED.get():
        run = scope.run.recorded("direct", run)
    with _around(tool, tool_input, options.get("tool_call_id")) as attempt:
        if not attempt.is_answered:
            attempt.result = await run(tool, attempt.given, *rest, **options)
    return attempt.result


@contextmanager
def _around(tool: BaseTool, given: Any, call_id: str | None) -> Iterator[_Attempt]:
    attempt = _Attempt(given)
    if not (scope := SCOPE.get()):
        yield attempt
        return
    if entered := ENTERED.get():
        if entered.tool != tool.name:
            _refuse_if_it_needs_a_role(scope, tool, given)
        yield attempt
        return
    config = ensure_config()
    scope.tool_tasks.setdefault(_place(config).rpartition("|")[2], 0)
    if not (call := _asked_for(scope, config, tool.name, given, call_id)):
        with _noting_failure(scope, ""):
            _refuse_if_it_needs_a_role(scope, tool, given)
            yield attempt
        return
    calls, name = scope.run.tool_calls, f"{call.tool} {call.id}"
    scope.taken.add(name)
    if name in scope.earlier_results:  # LangGraph has entered the node again, after a pause
        yield _Attempt(given, scope.earlier_results[name], is_answered=True)
        return
    try:
        while calls.must_ask(call):
            interrupt(ROLE_GATE)
    except GraphInterrupt as pause:
        for item in pause.args[0]:
            scope.interrupted.setdefault(item.id, (call, _place(config).rpartition("|")[2]))
        raise
    if isinstance(verdict := calls.before(call), str):
        message = given_instead(scope, {"name": call.tool, "id": call.id}, verdict)
        scope.direct_results[name] = message if call_id else verdict
        yield _Attempt(given, scope.direct_results[name], is_answered=True)
        return
    if given == call.arguments:  # or else the node has had its say
        attempt.given = verdict.arguments
    token = ENTERED.set(call)
    try:
        with _noting_failure(scope, call.id):
            yield attempt
    except GraphInterrupt:
        calls.spent.pop(name, None)
        raise
    finally:
        ENTERED.reset(token)
    result = scope.direct_results[name] = attempt.result
    calls.after(
        call.id, str(result.text) if isinstance(result, ToolMessage) else result_text(result)
    )


def _refuse_if_it_needs_a_role(scope: Scope, tool: BaseTool, given: Any) -> None:
    """No model asked for this call, so there is none that a pause could show."""
    if objection := scope.run.tool_calls.approvers.objection(as_call("", tool.name, given)):
        raise ToolError(objection.removeprefix("Error: "))


@contextmanager
def _noting_failure(scope: Scope, call_id: str) -> Iterator[None]:
    try:
        yield
    except GraphInterrupt:
        raise
    except Exception as error:
        if not is_invalid_resume(error):  # which leaves it paused
            is_command = isinstance(error, GraphBubbleUp)
            scope.run.tool_calls.after(call_id, "" if is_command else scope.failure(error))
        raise


def _asked_for(
    scope: Scope, config: RunnableConfig, tool: str, given: Any, call_id: str | None
) -> ToolCall | None:
    """The model's call that this is. Given only arguments, the likeliest of those still open."""
    made = history.open_calls(private.messages_of_node(config))
    calls = [as_call(c["id"], c["name"], c["args"]) for c in made if c["name"] == tool]
    if call_id:
        return next((call for call in calls if call.id == call_id), as_call(call_id, tool, given))
    answered = [call for call in calls if call.id in scope.run.answers]
    fitting = [call for call in calls if call.arguments == given] or answered
    return min(fitting, key=lambda call: f"{tool} {call.id}" in scope.taken, default=None)


async def _run_node(
    function: Callable[..., Awaitable[Any]], answers_errors: bool, state: Any, **options: Any
) -> Any:
    """Answers the model's calls for a node that invoked their tools itself, if that raised."""
    if not (scope := SCOPE.get()):
        return await function(state, **options)
    try:
        update = await function(state, **options)
    except Exception as error:
        raise_if_fatal(error, in_tool=False)
        messages = state.get("messages") if isinstance(state, dict) else None
        calls = getattr(messages[-1], "tool_calls", None) if messages else None
        if not (calls and answers_errors):
            raise
        if id(error) in scope.failures:
            text = scope.failure(error)
        elif isinstance(error, KeyError) and error.args in [(call["name"],) for call in calls]:
            text = f"Error: there is no tool {error}."
        else:
            raise
        text += " Other calls made with it may have run." * (len(calls) > 1)
        return {"messages": [tool_message(call, text, "error") for call in calls]}
    place = _place(ensure_config())
    if isinstance(update, dict) and place.rpartition("|")[2] in scope.tool_tasks:
        scope.stored[place] = [write for write in update.items() if write[0] != "messages"]
        show_results(scope, update)
    return update


def _place(config: RunnableConfig) -> str:
    return str(config.get("configurable", {}).get("checkpoint_ns", ""))
