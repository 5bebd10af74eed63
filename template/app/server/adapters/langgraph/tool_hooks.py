"""Puts the server around a graph's tool calls, on both sides of the owner's middleware.

Outside it, exceptions become results. Inside it, where the tool runs, consent is enforced and
the server's own tools are run.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from traceback import walk_tb
from typing import Any

from langchain.agents.middleware import PIIDetectionError
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool, ToolException
from langgraph.errors import GraphBubbleUp, GraphInterrupt, is_invalid_resume
from langgraph.prebuilt import ToolNode
from langgraph.types import Command, interrupt

from app.server.adapters.contract import ExternalTool
from app.server.adapters.langgraph import history, private
from app.server.adapters.langgraph.scope import SCOPE, Scope
from app.server.adapters.langgraph.sharing import StoreError
from app.server.adapters.tool_calls import as_call, result_text
from app.server.adapters.tool_errors import tool_failure
from app.server.events import ToolCall

GATE = {"type": "server_gate"}
"""The value of the interrupt with which a tool of the server's waits."""
_ENTERED: ContextVar[ToolCall | None] = ContextVar("langgraph_call", default=None)
"""The running call, as it was before any middleware."""


def install(hand_built: Iterable[Any]) -> None:
    private.wrap(ToolNode, "_run_one", _enter)
    private.wrap(ToolNode, "_arun_one", _aenter)
    private.wrap(ToolNode, "_execute_tool_sync", _execute)
    private.wrap(ToolNode, "_execute_tool_async", _aexecute)
    for node in (node for graph in hand_built for node in graph.nodes.values()):
        plain = private.functions(node.bound) and node.bound.afunc
        if plain and not (node.retry_policy or node.error_handler_node):
            node.bound.afunc = partial(_run_node, node.bound.afunc)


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
    arguments = scope.edits.get((call["id"], call["name"]), call["args"])
    entered = as_call(call["id"], call["name"], deepcopy(arguments))
    attempt = _Attempt(call | {"args": arguments})
    decision = scope.run.answers.decisions.get(entered.id)
    if decision and not decision.approved:  # even if the middleware allows no rejection
        verdict = scope.run.tool_calls.before(entered)
        attempt.result = _result(call, verdict, "error") if isinstance(verdict, str) else None
    # The graph's own writer does not say which call wrote.
    runtime.stream_writer = lambda data: scope.run.progress(result_text(data), entered.id)
    token = _ENTERED.set(entered)
    try:
        yield attempt
    except GraphInterrupt as pause:
        for item in pause.args[0]:
            scope.interrupted.setdefault(item.id, (entered, task))
        raise
    except Exception as error:
        if _ends_the_run(error):
            raise
        attempt.result = _result(call, tool_failure(error, ToolException), "error")
    finally:
        _ENTERED.reset(token)
    for where, write in _writes(place, attempt.result):
        scope.stored.setdefault(where, []).append(write)
    _tell_result(scope, entered, attempt.result)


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
    if isinstance(verdict := calls.before(entered), str):
        in_client = entered.id in scope.run.answers.results
        attempt.result = _result(call, verdict, "success" if in_client else "error")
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
    _tell_result(scope, entered, attempt.result)


def _execute(node: ToolNode, run: Any, request: Any, *rest: Any) -> Any:
    if not ((scope := SCOPE.get()) and (entered := _ENTERED.get())):
        return run(node, request, *rest)
    with _inside(scope, entered, request) as attempt:
        if attempt.added:
            running = asyncio.run_coroutine_threadsafe(_run_added(attempt), scope.loop)
            attempt.result = running.result()
        attempt.result = attempt.result or run(node, attempt.request, *rest)
    return attempt.result


async def _aexecute(node: ToolNode, run: Any, request: Any, *rest: Any) -> Any:
    if not ((scope := SCOPE.get()) and (entered := _ENTERED.get())):
        return await run(node, request, *rest)
    with _inside(scope, entered, request) as attempt:
        attempt.result = (
            attempt.result or await _run_added(attempt) or await run(node, attempt.request, *rest)
        )
    return attempt.result


def _added(scope: Scope, request: Any) -> ExternalTool | None:
    named = (tool for tool in scope.run.tools if tool.name == request.tool_call["name"])
    return None if request.tool else next(named, None)


async def _run_added(attempt: _Attempt) -> ToolMessage | None:
    return _result(attempt.request.tool_call, await attempt.added()) if attempt.added else None


class ToolWatcher(BaseCallbackHandler):
    """Sees the tools that a node invokes itself. No approval can wait on such a call."""

    run_inline = True
    ignore_chain = ignore_llm = ignore_chat_model = True

    def __init__(self, scope: Scope) -> None:
        self._scope = scope

    def on_tool_start(self, serialized: dict[str, Any], input_str: str, **details: Any) -> None:
        if _ENTERED.get():
            return
        place = (details.get("metadata") or {}).get("langgraph_checkpoint_ns", "")
        self._scope.tool_tasks.setdefault(place.rpartition("|")[2], 0)
        for call in self._scope.shown:
            if (call.tool, call.arguments) == (serialized["name"], details.get("inputs")):
                self._scope.run.tool_calls.before(call)


async def _run_node(function: Callable[..., Awaitable[Any]], state: Any, **options: Any) -> Any:
    """Answers the model's calls for a node that invoked their tools itself, if that raised."""
    try:
        return await function(state, **options)
    except Exception as error:
        messages = state.get("messages") if isinstance(state, dict) else None
        calls = getattr(messages[-1], "tool_calls", None) if messages else None
        if _ends_the_run(error) or not (calls and SCOPE.get()):
            raise
        frames = {frame.f_code for frame, _ in walk_tb(error.__traceback__)}
        if frames & {BaseTool.run.__code__, BaseTool.arun.__code__}:
            text = tool_failure(error, ToolException)
        elif isinstance(error, KeyError) and error.args in [(call["name"],) for call in calls]:
            text = f"Error: there is no tool {error}."
        else:
            raise
        text += " Other calls made with it may have run." * (len(calls) > 1)
        return {"messages": [_result(call, text, "error") for call in calls]}


def _ends_the_run(error: Exception) -> bool:
    fatal = GraphBubbleUp | PIIDetectionError | StoreError
    return isinstance(error, fatal) or is_invalid_resume(error)


def _result(call: Any, text: str, status: str = "success") -> ToolMessage:
    return ToolMessage(text, name=call["name"], tool_call_id=call["id"], status=status)
