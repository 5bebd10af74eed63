"""Puts the server around the model and tool calls of every agent that runs in a turn.

A tool may build an agent of its own, where no hook could be added to it. So this wraps the two
methods that start an agent. Outside a turn they behave as before.
"""

import asyncio
import threading
from collections.abc import AsyncIterator
from contextlib import aclosing
from contextvars import ContextVar
from typing import Any
from weakref import WeakSet

from strands import Agent, ModelRetryStrategy
from strands.agent.conversation_manager import (
    NullConversationManager,
    SlidingWindowConversationManager,
)
from strands.handlers import PrintingCallbackHandler, null_callback_handler
from strands.hooks import (
    AfterModelCallEvent,
    AfterToolCallEvent,
    BeforeModelCallEvent,
    BeforeToolCallEvent,
    HookOrder,
)

from app.server.adapters.contract import (
    Run,
)
from app.server.adapters.strands.agents import without_chaining
from app.server.adapters.tool_calls import (
    as_call,
    result_text,
    tool_failure,
)
from app.server.errors import ApiError
from app.server.events import ToolCall

DEFAULT_WINDOW = vars(SlidingWindowConversationManager())
SHARED_AGENT = (
    "The turn was not saved: a tool called an Agent that an earlier turn had used, and which "
    "would mix sessions. Create that Agent inside the tool."
)
_used: WeakSet[Agent] = WeakSet()


class Scope:
    """The hooks of one turn."""

    def __init__(self, run: Run, root: Agent) -> None:
        self.calls: dict[str, ToolCall] = {}
        """Those of nested agents too."""
        self.agents: set[Agent] = set()
        self.helpers: list[Agent] = []
        self.error: ApiError | None = None
        self.loop, self.thread = asyncio.get_running_loop(), threading.current_thread()
        self._run, self._root = run, root
        self._instead: dict[str, str] = {}

    def adopt(self, agent: Agent) -> None:
        if agent in self.agents:
            return
        if agent in _used:
            self.error = ApiError("turn_failed", SHARED_AGENT)
            raise self.error
        _used.add(agent)
        self.agents.add(agent)
        _replace_defaults(agent)
        agent.add_hook(self._before_model, BeforeModelCallEvent, order=HookOrder.SDK_LAST)
        agent.add_hook(self._after_model, AfterModelCallEvent)
        agent.add_hook(self._before_tool, BeforeToolCallEvent, order=HookOrder.SDK_FIRST)
        agent.add_hook(_hide_exception, AfterToolCallEvent, order=HookOrder.SDK_FIRST)
        agent.add_hook(self._after_tool, AfterToolCallEvent, order=HookOrder.SDK_LAST)

    def _before_model(self, event: BeforeModelCallEvent) -> None:
        if self.error:
            raise self.error
        _order_results(event.agent.messages)
        self._run.model_calls.before()

    def _after_model(self, event: AfterModelCallEvent) -> None:
        message: Any = event.stop_response.message if event.stop_response else {}
        if usage := message.get("metadata", {}).get("usage"):
            self._run.model_calls.after(usage["inputTokens"], usage["outputTokens"])

    def _before_tool(self, event: BeforeToolCallEvent) -> None:
        call = call_of(event.tool_use)
        self.calls[call.id] = call
        verdict = self._run.tool_calls.before(call)
        if isinstance(verdict, ToolCall):
            event.tool_use["input"] = verdict.arguments
        elif call.id not in self._run.answers.results:  # those come through their interrupt
            event.cancel_tool = self._instead[call.id] = verdict

    def _after_tool(self, event: AfterToolCallEvent) -> None:
        call_id = event.tool_use["toolUseId"]
        if call_id in self._instead:  # Strands' own text for a denial repeats the question
            event.result["content"] = [{"text": self._instead.pop(call_id)}]
        self._run.tool_calls.after(*result_of(event.result))
        if (event.agent is self._root or call_id in self._run.answers) and not event.retry:
            self._run.reply.result(*result_of(event.result))


SCOPE: ContextVar[Scope | None] = ContextVar("strands_scope", default=None)


def call_of(use: Any) -> ToolCall:
    return as_call(use["toolUseId"], use["name"], use["input"])


def result_of(result: Any) -> tuple[str, str]:
    parts = [part.get("text", part.get("json", f"[{min(part)}]")) for part in result["content"]]
    return result["toolUseId"], "\n".join(map(result_text, parts))


def _replace_defaults(agent: Agent) -> None:
    """Defaults that suit a terminal: printing, a window of 40 messages, minutes of retries."""
    if type(agent.callback_handler) is PrintingCallbackHandler:
        agent.callback_handler = null_callback_handler
    manager, retries = agent.conversation_manager, agent._retry_strategy
    if type(manager) is SlidingWindowConversationManager and vars(manager) == DEFAULT_WINDOW:
        agent.conversation_manager = NullConversationManager()
    settings = retries._max_attempts, retries._initial_delay
    if type(retries) is ModelRetryStrategy and settings == (6, 4):
        retries._max_attempts = 1  # the provider's client has already retried
    agent.model = without_chaining(agent.model)


def _order_results(messages: list[Any]) -> None:
    """A pause leaves results in the order they finished, but Gemini pairs them by position."""
    if len(messages) > 1 and all("toolResult" in block for block in messages[-1]["content"]):
        uses = [block["toolUse"] for block in messages[-2]["content"] if "toolUse" in block]
        order = {use["toolUseId"]: index for index, use in enumerate(uses)}
        messages[-1]["content"].sort(key=lambda b: order.get(b["toolResult"]["toolUseId"], 0))


def _hide_exception(event: AfterToolCallEvent) -> None:
    error = event.exception
    # The model needs to read what was wrong with its own call.
    if error and event.selected_tool and not str(error).startswith("Validation failed for input"):
        event.result["content"] = [{"text": tool_failure(error)}]


_stream_async: Any = Agent.stream_async
_call = Agent.__call__


async def _stream_in_turn(agent: Agent, *arguments: Any, **options: Any) -> AsyncIterator[Any]:
    if scope := SCOPE.get():
        scope.adopt(agent)
    try:
        async with aclosing(_stream_async(agent, *arguments, **options)) as events:
            async for event in events:
                yield event
    except Exception as error:
        if scope and agent in scope.helpers:  # its parent's model is given the exception's text
            raise RuntimeError(tool_failure(error)) from None
        raise


def _call_in_turn(agent: Agent, *arguments: Any, **options: Any) -> Any:
    """Strands would start a second event loop, on which the shared model client cannot work."""
    scope = SCOPE.get()
    if not scope or threading.current_thread() is scope.thread:
        return _call(agent, *arguments, **options)
    running = agent.invoke_async(*arguments, **options)
    return asyncio.run_coroutine_threadsafe(running, scope.loop).result()


def hook_agents() -> None:
    for name, wrapper in ("stream_async", _stream_in_turn), ("__call__", _call_in_turn):
        setattr(Agent, name, wrapper)
