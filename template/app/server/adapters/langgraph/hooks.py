"""Puts the server around a graph's model and tool calls.

A compiled graph takes no more middleware, so this wraps private functions: those with which a
ToolNode runs a call and `create_agent` calls its model, and those of hand-written nodes. Outside
a turn they behave as before.
"""

from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from traceback import walk_tb
from types import CellType
from typing import Any

from langchain.agents.middleware import ModelRequest
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, SystemMessage, ToolMessage
from langchain_core.outputs import LLMResult
from langchain_core.tools import BaseTool
from langgraph._internal._runnable import RunnableCallable
from langgraph.errors import GraphBubbleUp, GraphInterrupt
from langgraph.prebuilt import ToolNode, ToolRuntime
from langgraph.types import interrupt

from app.server.adapters.contract import (
    Run,
)
from app.server.adapters.inspection import fixed_history
from app.server.adapters.tool_calls import (
    as_call,
    tool_failure,
)
from app.server.errors import ApiError
from app.server.events import ToolCall


@dataclass
class Scope:
    """What the hooks know and learn during one turn."""

    run: Run
    tool_tasks: Counter[str] = field(default_factory=Counter)
    """How many calls each ToolNode task began."""
    interrupted: dict[str, tuple[ToolCall, str]] = field(default_factory=dict)
    """By interrupt id: the call that raised it, and its task."""


SCOPE: ContextVar[Scope | None] = ContextVar("langgraph_scope", default=None)


class ModelWatcher(BaseCallbackHandler):
    """Sees every model call of the turn, however deeply nested."""

    raise_error = run_inline = True
    ignore_chain = True

    def __init__(self, run: Run) -> None:
        self._run = run

    def on_chat_model_start(self, *_: Any, **details: Any) -> None:
        if problem := fixed_history(details.get("invocation_params")):
            raise ApiError("turn_failed", f"The agent cannot be served. {problem}")
        self._run.model_calls.before()

    def on_llm_end(self, response: LLMResult, **_: Any) -> None:
        for generations in response.generations:
            message = getattr(generations[0], "message", None) if generations else None
            if isinstance(message, AIMessage):
                # With this id, `use_previous_response_id` would send the provider's history.
                message.response_metadata.pop("id", None)
                if usage := message.usage_metadata:
                    self._run.model_calls.after(usage["input_tokens"], usage["output_tokens"])


def model_step(graph: Any) -> dict[str, CellType]:
    """The variables of a `create_agent` graph's model node. Empty for any other graph."""
    node = graph.nodes.get("model")
    function: Any = getattr(getattr(node, "bound", None), "afunc", None)
    if getattr(function, "__module__", None) != "langchain.agents.factory":
        return {}
    return dict(zip(function.__code__.co_freevars, function.__closure__, strict=True))


def hook_model(graph: Any) -> None:
    """Add the turn's instructions and tools last, where no middleware can replace them."""
    cell = model_step(graph)["_execute_model_async"]
    if not isinstance(cell.cell_contents, partial):
        cell.cell_contents = partial(_call_model, cell.cell_contents, "tools" in graph.nodes)


async def _call_model(
    call: Callable[[ModelRequest], Awaitable[Any]], runs_tools: bool, request: ModelRequest
) -> Any:
    scope = SCOPE.get()
    if scope and (extra := scope.run.instructions):
        own = request.system_message.content if request.system_message else ""
        content: Any = (
            [*own, {"type": "text", "text": extra}]
            if isinstance(own, list)
            else scope.run.instructed(own)
        )
        request = request.override(system_message=SystemMessage(content))
    if scope and runs_tools and scope.run.tools:
        added = [
            {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
            for tool in scope.run.tools
        ]
        specs = [{"type": "function", "function": function} for function in added]
        request = request.override(tools=[*request.tools, *specs])
    return await call(request)


@dataclass
class _Attempt:
    result: Any = None


@contextmanager
def _guarded(scope: Scope, call: Any, runtime: ToolRuntime) -> Iterator[_Attempt]:
    """Turns an exception into the call's result, and notes which call an interrupt is about."""
    task = runtime.config["configurable"].get("checkpoint_ns", "").rpartition("|")[2]
    scope.tool_tasks[task] += 1
    attempt = _Attempt()
    verdict = scope.run.tool_calls.before(as_call(call["id"], call["name"], call["args"]))
    if isinstance(verdict, str):
        in_client = call["id"] in scope.run.answers.results
        attempt.result = _result(call, verdict, "success" if in_client else "error")
    else:
        call["args"] = verdict.arguments
    try:
        yield attempt
    except GraphInterrupt as pause:
        for item in pause.args[0]:
            asked = ToolCall(call["id"], call["name"], call["args"])
            scope.interrupted.setdefault(item.id, (asked, task))
        raise
    except GraphBubbleUp:
        raise
    except Exception as error:
        attempt.result = _result(call, tool_failure(error), "error")
    if isinstance(attempt.result, ToolMessage):
        scope.run.tool_calls.after(call["id"], str(attempt.result.text))


def _result(call: Any, text: str, status: str = "success") -> ToolMessage:
    return ToolMessage(text, name=call["name"], tool_call_id=call["id"], status=status)


_run_one, _arun_one = ToolNode._run_one, ToolNode._arun_one


def _run_tool(node: ToolNode, call: Any, input_type: Any, runtime: ToolRuntime) -> Any:
    if not (scope := SCOPE.get()):
        return _run_one(node, call, input_type, runtime)
    with _guarded(scope, call, runtime) as attempt:
        attempt.result = attempt.result or _run_one(node, call, input_type, runtime)
    return attempt.result


async def _arun_tool(node: ToolNode, call: Any, input_type: Any, runtime: ToolRuntime) -> Any:
    if not (scope := SCOPE.get()):
        return await _arun_one(node, call, input_type, runtime)
    added = next((tool for tool in scope.run.tools if tool.name == call["name"]), None)
    with _guarded(scope, call, runtime) as attempt:
        if attempt.result:
            pass
        elif not added or call["name"] in node.tools_by_name:
            attempt.result = await _arun_one(node, call, input_type, runtime)
        elif added.call:
            attempt.result = _result(call, await added.call(call["args"]))
        else:
            interrupt("client")  # its result comes from `tool_calls.before`
    return attempt.result


async def _run_node(function: Callable[..., Awaitable[Any]], state: Any, **options: Any) -> Any:
    """Answers the model's calls for a node that invoked their tools itself, if one raised."""
    try:
        return await function(state, **options)
    except GraphBubbleUp:
        raise
    except Exception as error:
        frames = {frame.f_code for frame, _ in walk_tb(error.__traceback__)}
        messages = state.get("messages") if isinstance(state, dict) else None
        calls = getattr(messages[-1], "tool_calls", None) if messages else None
        if not (calls and SCOPE.get() and frames & {BaseTool.run.__code__, BaseTool.arun.__code__}):
            raise
        text = tool_failure(error) + (" Other calls made with it may have run." * (len(calls) > 1))
        return {"messages": [_result(call, text, "error") for call in calls]}


def hook_tools(hand_built: Iterable[Any]) -> None:
    # On the class, to reach agents that are only ever called from inside a tool.
    for name, wrapper in ("_run_one", _run_tool), ("_arun_one", _arun_tool):
        setattr(ToolNode, name, wrapper)
    for node in (node for graph in hand_built for node in graph.nodes.values()):
        plain = type(node.bound) is RunnableCallable and node.bound.afunc
        if plain and not (node.retry_policy or node.error_handler_node):
            node.bound.afunc = partial(_run_node, node.bound.afunc)
