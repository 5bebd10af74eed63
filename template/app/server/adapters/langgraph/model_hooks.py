"""Puts the server around a graph's model calls."""

import logging
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from copy import deepcopy
from functools import partial
from inspect import isawaitable
from typing import Any

from langchain.agents.middleware import ModelRequest, ModelRetryMiddleware
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, SystemMessage
from langchain_core.outputs import LLMResult
from langchain_core.tracers.context import register_configure_hook

from ...core.errors import ApiError
from ..contract import Run
from ..inspection import fixed_history
from .private import model_step, wrap_function
from .scope import ENTERED, SCOPE, Scope

logger = logging.getLogger(__name__)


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
                usage: Any = message.usage_metadata or {"input_tokens": 0, "output_tokens": 0}
                self._run.model_calls.after(usage["input_tokens"], usage["output_tokens"])


# Unlike a callback in the graph's config, this also sees a call that names callbacks of its own.
WATCHER: ContextVar[ModelWatcher | None] = ContextVar("langgraph_watcher", default=None)
register_configure_hook(WATCHER, inheritable=True)


def install(agent: Any) -> None:
    """Add the turn's instructions and tools last, where no middleware can replace them."""
    wrap_function(ModelRetryMiddleware, "_format_failure_message", _given_up)
    step = model_step(agent)
    for cell in step["_execute_model_sync"], step["_execute_model_async"]:
        if not isinstance(cell.cell_contents, partial):
            cell.cell_contents = partial(_call_model, cell.cell_contents, "tools" in agent.nodes)


def _call_model(
    call: Callable[[ModelRequest], Any], runs_tools: bool, request: ModelRequest
) -> Any:
    if not (scope := SCOPE.get()):
        return call(request)
    if extra := scope.run.instructions:
        own = request.system_message.content if request.system_message else ""
        content: Any = (
            [*own, {"type": "text", "text": extra}]
            if isinstance(own, list)
            else scope.run.instructed(own)
        )
        request = request.override(system_message=SystemMessage(content))
    added = [
        {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
        for tool in scope.run.tools
        if runs_tools
    ]
    specs = [{"type": "function", "function": function} for function in added]
    response = call(request.override(tools=[*request.tools, *specs]) if specs else request)
    return _noted_later(scope, response) if isawaitable(response) else _noted(scope, response)


def _noted(scope: Scope, response: Any) -> Any:
    if response.structured_response is not None and not ENTERED.get():
        scope.parsed_from = deepcopy(response.result[0])
    return response


async def _noted_later(scope: Scope, response: Awaitable[Any]) -> Any:
    return _noted(scope, await response)


def _given_up(describe: Any, error: Exception, attempts: int) -> Any:
    """ModelRetryMiddleware makes the provider's error the agent's answer, and it may hold a key."""
    if not SCOPE.get():
        return describe(error, attempts)
    logger.warning("a model call failed", exc_info=error)
    return AIMessage(f"The model call failed with {type(error).__name__}.")
