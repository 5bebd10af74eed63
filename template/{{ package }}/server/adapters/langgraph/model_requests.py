"""What the server adds to a model's request, and takes out of its answer."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from copy import deepcopy
from functools import partial
from typing import Any

from langchain.agents.middleware import ModelRequest, ModelRetryMiddleware
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, SystemMessage
from langchain_core.outputs import LLMResult
from langchain_core.tracers.context import register_configure_hook

from ...core.errors import ApiError
from ..inspection import fixed_history
from .model_calls import ASKED
from .private import model_step, wrap_function
from .scope import ENTERED, SCOPE

logger = logging.getLogger(__name__)


class ModelWatcher(BaseCallbackHandler):
    """Keeps every model call of the turn from using a history at the provider."""

    raise_error = run_inline = True
    ignore_chain = True

    def on_chat_model_start(self, *_: Any, **details: Any) -> None:
        if problem := fixed_history(details.get("invocation_params")):
            raise ApiError("turn_failed", f"The agent cannot be served. {problem}")

    def on_llm_end(self, response: LLMResult, **_: Any) -> None:
        for generations in response.generations:
            message = getattr(generations[0], "message", None) if generations else None
            if isinstance(message, AIMessage):
                # With this id, `use_previous_response_id` would send the provider's history.
                message.response_metadata.pop("id", None)


# Unlike a callback in the graph's config, this also sees a call that names callbacks of its own.
WATCHER: ContextVar[ModelWatcher | None] = ContextVar("langgraph_watcher", default=None)
register_configure_hook(WATCHER, inheritable=True)


def install() -> None:
    wrap_function(ModelRetryMiddleware, "_format_failure_message", _given_up)


def enter(graph: Any) -> None:
    """Stand between an agent's middleware and its model, where nothing replaces what is added."""
    step = model_step(graph)
    for name, wrapper in ("_execute_model_sync", _ask), ("_execute_model_async", _aask):
        if step and not isinstance(call := step[name].cell_contents, partial):
            step[name].cell_contents = partial(wrapper, call, graph.builder)


def _ask(call: Callable[[ModelRequest], Any], builder: Any, request: ModelRequest) -> Any:
    with _asking(builder, request) as changed:
        return _noted(call(changed))


async def _aask(call: Callable[[ModelRequest], Any], builder: Any, request: ModelRequest) -> Any:
    with _asking(builder, request) as changed:
        return _noted(await call(changed))


@contextmanager
def _asking(builder: Any, request: ModelRequest) -> Iterator[ModelRequest]:
    token = ASKED.set((builder, request.messages))
    try:
        yield _with_additions(request, builder)
    finally:
        ASKED.reset(token)


def _with_additions(request: ModelRequest, builder: Any) -> ModelRequest:
    if not ((scope := SCOPE.get()) and builder in scope.agents):
        return request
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
        if "tools" in builder.nodes
    ]
    specs = [{"type": "function", "function": function} for function in added]
    return request.override(tools=[*request.tools, *specs]) if specs else request


def _noted(response: Any) -> Any:
    if response.structured_response is not None and (scope := SCOPE.get()) and not ENTERED.get():
        scope.parsed_from = deepcopy(response.result[0])
    return response


def _given_up(describe: Any, error: Exception, attempts: int) -> Any:
    """ModelRetryMiddleware makes the provider's error the agent's answer, and it may hold a key."""
    if not SCOPE.get():
        return describe(error, attempts)
    logger.warning("a model call failed", exc_info=error)
    return AIMessage(f"The model call failed with {type(error).__name__}.")
