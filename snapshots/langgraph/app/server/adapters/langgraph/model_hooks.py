"""Puts the server around a graph's model calls."""

from collections.abc import Callable
from contextvars import ContextVar
from functools import partial
from typing import Any

from langchain.agents.middleware import ModelRequest
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, SystemMessage
from langchain_core.outputs import LLMResult
from langchain_core.tracers.context import register_configure_hook

from app.server.adapters.contract import Run
from app.server.adapters.inspection import fixed_history
from app.server.adapters.langgraph.private import model_step
from app.server.adapters.langgraph.scope import SCOPE
from app.server.errors import ApiError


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
    return call(request.override(tools=[*request.tools, *specs]) if specs else request)
