"""Puts the server around a graph's tool calls, on both sides of the owner's middleware.

Outside it, exceptions become results. Inside it, where the tool runs, consent is enforced and
the server's own tools are run.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Any

from langchain.agents.middleware import PIIDetectionError, ToolRetryMiddleware
from langchain_core.messages import ToolMessage
from langchain_core.tools import ToolException
from langgraph.errors import GraphBubbleUp, GraphInterrupt, is_invalid_resume
from langgraph.prebuilt import ToolNode, tool_node
from langgraph.prebuilt.tool_node import ToolInvocationError
from langgraph.types import Command, interrupt

from ...core.errors import ToolError
from ...core.events import ToolCall
from ..contract import ExternalTool
from ..tool_calls import DENIED, as_call
from ..tool_errors import is_correction
from . import history, private
from .revisions import text_of
from .scope import ENTERED, SCOPE, Scope
from .sharing import StoreError

GATE = {"type": "server_gate"}
"""The value of the interrupt with which a tool of the server's waits."""
ROLE_GATE = {"type": "server_role"}
"""The same for a call that needs a role. It gets no resume value, which the tool's own
interrupt would take for its answer."""


def install() -> None:
    private.wrap(ToolNode, "_run_one", _enter)
    private.wrap(ToolNode, "_arun_one", _aenter)
    private.wrap(ToolNode, "_execute_tool_sync", _execute)
    private.wrap(ToolNode, "_execute_tool_async", _aexecute)
    private.wrap_function(tool_node, "_handle_tool_error", _handled)
    private.wrap_function(ToolRetryMiddleware, "_format_failure_message", _given_up)


@dataclass
class _Attempt:
    request: Any
    result: Any = None
    added: Callable[[], Awaitable[str]] | None = None


@contextmanager
def _outside(scope: Scope, call: Any, runtime: Any) -> Iterator[_Attempt]:
    place = runtime.config["configurable"].get("checkpoint_ns", "")
    task = place.rpartition("|")[2]
    scope.tool_tasks[task] += 1
    scope.tool_tasks.setdefault(task.partition(":")[0], 0)  # a helper with a history has no more
    arguments = scope.edits.get((call["id"], call["name"]), call["args"])
    entered = as_call(call["id"], call["name"], deepcopy(arguments))
    attempt = _Attempt(call | {"args": arguments})
    decision = scope.run.answers.decisions.get(entered.id)
    if decision and not decision.approved:  # even if the middleware allows no rejection
        verdict = scope.run.tool_calls.before(entered)
        attempt.result = tool_message(call, verdict, "error") if isinstance(verdict, str) else None
    # The graph's own writer does not say which call wrote.
    runtime.stream_writer = lambda data: scope.progress(data, entered.id)
    token = ENTERED.set(entered)
    try:
        yield attempt
    except GraphInterrupt as pause:
        for item in pause.args[0]:
            scope.interrupted.setdefault(item.id, (entered, task))
        raise
    except Exception as error:
        raise_if_fatal(error)
        attempt.result = tool_message(call, scope.failure(error), "error")
    finally:
        ENTERED.reset(token)
    for where, write in _writes(place, attempt.result):
        scope.stored.setdefault(where, []).append(write)
    _tell_result(scope, entered, attempt.result)
    show_results(scope, attempt.result)


def show_results(scope: Scope, update: Any) -> None:
    """On a resume, without waiting for the graph's stream, whose last events a failure drops."""
    answers, reply = scope.run.answers, scope.run.reply
    for message in history.messages_in(update) if answers is scope.run.input else ():
        if isinstance(message, ToolMessage) and (
            message.tool_call_id in answers or not ENTERED.get()
        ):
            scope.loop.call_soon_threadsafe(reply.result, message.tool_call_id, text_of(message))


def _writes(place: str, result: Any) -> Iterator[tuple[str, tuple[str, Any]]]:
    for command in result if isinstance(result, list) else [result]:
        if isinstance(command, Command):
            where = place.rpartition("|")[0] if command.graph == Command.PARENT else place
            yield from ((where, w) for w in private.writes_of(command) if w[0] != "messages")


def _tell_result(scope: Scope, call: ToolCall, result: Any) -> None:
    results = (m for m in history.messages_in(result) if isinstance(m, ToolMessage))
    texts = [str(message.text) for message in results if message.tool_call_id == call.id]
    scope.run.tool_calls.after(call.id, texts[-1] if texts else "")


def _enter(node: ToolNode, run: Any, call: Any, input_type: Any, runtime: Any) -> Any:
    if not (scope := SCOPE.get()):
        return run(node, call, input_type, runtime)
    with _outside(scope, call, runtime) as attempt:
        attempt.result = attempt.result or run(node, attempt.request, input_type, runtime)
    return attempt.result


async def _aenter(node: ToolNode, run: Any, call: Any, input_type: Any, runtime: Any) -> Any:
    if not (scope := SCOPE.get()):
        return await run(node, call, input_type, runtime)
    with _outside(scope, call, runtime) as attempt:
        attempt.result = attempt.result or await run(node, attempt.request, input_type, runtime)
    return attempt.result


@contextmanager
def _inside(scope: Scope, entered: ToolCall, request: Any) -> Iterator[_Attempt]:
    calls, call, attempt = scope.run.tool_calls, request.tool_call, _Attempt(request)
    name = f"{entered.tool} {entered.id}"
    while calls.must_ask(entered):
        interrupt(ROLE_GATE)
    if isinstance(verdict := calls.before(entered), str):
        attempt.result = given_instead(scope, call, verdict)
        yield attempt
        return
    if call["args"] == entered.arguments:  # or else the owner's middleware has had its say
        call = call | {"args": verdict.arguments}
        attempt.request = request.override(tool_call=call)
    if added := _added(scope, request):
        while not added.call or (added.needs_approval and name not in calls.spent):
            interrupt(GATE)  # the answer comes from `before`, so a resume value is passed over
        attempt.added = partial(added.call, call["args"])
    try:
        yield attempt
    except GraphInterrupt:
        calls.spent.pop(name, None)  # it has not ended: LangGraph enters it again to go on
        raise
    except GraphBubbleUp:  # a command to a graph further out
        calls.after(entered.id, "")
        raise
    except Exception as error:
        if not is_invalid_resume(error):  # which leaves it paused
            calls.after(entered.id, scope.failure(error))
        raise
    _tell_result(scope, entered, attempt.result)


def _execute(node: ToolNode, run: Any, request: Any, *rest: Any) -> Any:
    if not ((scope := SCOPE.get()) and (entered := ENTERED.get())):
        return run(node, request, *rest)
    with _inside(scope, entered, request) as attempt:

        def run_added(*_: Any) -> Any:
            return asyncio.run_coroutine_threadsafe(_run_added(attempt), scope.loop).result()

        runs = scope.run.recorded("tool_blocking", run_added if attempt.added else run)
        attempt.result = attempt.result or runs(node, attempt.request, *rest)
    return attempt.result


async def _aexecute(node: ToolNode, run: Any, request: Any, *rest: Any) -> Any:
    if not ((scope := SCOPE.get()) and (entered := ENTERED.get())):
        return await run(node, request, *rest)
    with _inside(scope, entered, request) as attempt:
        runs = scope.run.recorded("tool", partial(_run_added, attempt) if attempt.added else run)
        attempt.result = attempt.result or await runs(node, attempt.request, *rest)
    return attempt.result


def _added(scope: Scope, request: Any) -> ExternalTool | None:
    named = (tool for tool in scope.run.tools if tool.name == request.tool_call["name"])
    return None if request.tool else next(named, None)


async def _run_added(attempt: _Attempt, *_: Any) -> ToolMessage | None:
    return tool_message(attempt.request.tool_call, await attempt.added()) if attempt.added else None


def _handled(describe: Any, error: Exception, *, flag: Any) -> Any:
    """`handle_tool_errors=True` shows the model every error. A type or a function is a choice."""
    if flag is not True or not (scope := SCOPE.get()):
        return describe(error, flag=flag)
    return _unless_meant(scope, error) or describe(error, flag=flag)


def _given_up(describe: Any, tool: str, error: Exception, attempts: int) -> Any:
    scope = SCOPE.get()
    return (scope and _unless_meant(scope, error)) or describe(tool, error, attempts)


def _unless_meant(scope: Scope, error: Exception) -> str | None:
    """What stands in for the framework's words, which quote the error, unless they may."""
    raise_if_fatal(error)
    meant = ToolError | ToolException | ToolInvocationError
    return None if isinstance(error, meant) or is_correction(error) else scope.failure(error)


def raise_if_fatal(error: Exception, in_tool: bool = True) -> None:
    fatal = GraphBubbleUp | PIIDetectionError | StoreError
    if isinstance(error, fatal) or is_invalid_resume(error):
        raise error
    if scope := SCOPE.get():
        scope.stores.refuse_if_missed(error, in_tool)


def given_instead(scope: Scope, call: Any, text: str) -> ToolMessage:
    failed = call["id"] not in scope.run.answers.results and text.startswith(("Error:", DENIED))
    return tool_message(call, text, "error" if failed else "success")


def tool_message(call: Any, text: str, status: str = "success") -> ToolMessage:
    return ToolMessage(text, name=call["name"], tool_call_id=call["id"], status=status)
