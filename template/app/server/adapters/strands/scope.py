"""Puts the server around the model and tool calls of every agent that runs in a turn.

A tool may build an agent of its own, where no hook could be added to it. So this wraps the methods
that start an agent, a team and a model call. Outside a turn they behave as before.
"""

import asyncio
import copy
import threading
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from contextvars import ContextVar
from functools import cache, wraps
from typing import Any
from weakref import WeakSet

from strands import Agent
from strands.hooks import (
    AfterToolCallEvent,
    BeforeModelCallEvent,
    BeforeToolCallEvent,
    HookOrder,
    MessageAddedEvent,
)
from strands.middleware import ExecuteToolStage, InvokeModelContext, InvokeModelStage
from strands.multiagent import Swarm
from strands.multiagent.graph import Graph
from strands.types.content import Message

from app.server.adapters.contract import Run, Setup
from app.server.adapters.strands import shared, snapshots
from app.server.adapters.strands.calls import Calls
from app.server.adapters.strands.checks import is_local
from app.server.adapters.strands.defaults import replace_defaults
from app.server.adapters.strands.members import Member, Runner, members, memory_of
from app.server.adapters.strands.private import ModelProxy
from app.server.adapters.strands.speech import Speech
from app.server.adapters.tool_errors import tool_failure
from app.server.errors import ApiError

FIRST, LAST = HookOrder.SDK_FIRST - 1, HookOrder.SDK_LAST + 1
SHARED_AGENT = (
    "The turn was not saved: it met an agent that an earlier turn had used, and that would mix "
    "sessions. Create that agent anew, inside build_agent() or the tool that calls it."
)
_used: WeakSet[Runner] = WeakSet()


class Scope:
    """One turn's agents."""

    def __init__(self, run: Run, setup: Setup) -> None:
        self.run = run
        self.speech = Speech(run.reply)
        self.calls = Calls(run, self.speech)
        self.members: dict[Runner, Member] = {}
        self.speakers: set[Agent] = set()
        self.unprompted: set[Runner] = set()
        """Members of a team that this turn has not reached yet."""
        self.earlier: list[Message] = []
        """The turns before this one, for members that Strands starts afresh each time."""
        self.error: ApiError | None = None
        self.loop, self.thread = asyncio.get_running_loop(), threading.current_thread()
        self._memory = setup.memory

    @property
    def agents(self) -> list[Agent]:
        return [each for each in self.members if isinstance(each, Agent)]

    def adopt(self, member: Member) -> None:
        runner = member.runner
        if runner in self.members:
            return
        if runner in _used and (not shared.is_shared(runner) or shared.keeps_more(runner)):
            self.error = ApiError("turn_failed", SHARED_AGENT)
            raise self.error
        if isinstance(runner, Agent):
            if runner not in _used:
                _add_hooks(runner)
            replace_defaults(runner)
            if self._memory and (manager := memory_of(runner)):
                for store in filter(is_local, manager._stores):
                    self._memory.bind(store)
        _used.add(runner)
        self.members[runner] = member

    def meet(self, runner: Runner) -> None:
        """One that `build_agent` did not return. It may be kept somewhere for the next turn."""
        for member in () if runner in self.members else members(runner):
            if member.runner not in self.members:
                shared.share(member)
                self.adopt(member)


SCOPE: ContextVar[Scope | None] = ContextVar("strands_scope", default=None)


def _add_hooks(agent: Agent) -> None:
    def add(kind: Any, order: int, hook: Callable[[Scope, Any], None]) -> None:
        agent.add_hook(lambda e: hook(s, e) if (s := SCOPE.get()) else None, kind, order=order)

    add(MessageAddedEvent, FIRST, _mark_prompt)
    add(BeforeModelCallEvent, LAST, lambda _, event: _order_results(event.agent.messages))
    add(BeforeToolCallEvent, FIRST, lambda scope, event: scope.calls.before_hooks(event))
    add(BeforeToolCallEvent, LAST, lambda scope, event: scope.calls.after_hooks(event))
    add(AfterToolCallEvent, FIRST, lambda scope, event: scope.calls.before_filters(event))
    add(AfterToolCallEvent, LAST, lambda s, e: s.calls.after_filters(e, e.agent in s.speakers))
    agent.add_middleware(ExecuteToolStage, _execute)
    agent.add_middleware(InvokeModelStage.Input, _instruct)


def _instruct(context: InvokeModelContext) -> InvokeModelContext:
    """In each request, because a team resets its members' system prompts."""
    scope, own = SCOPE.get(), context.system_prompt
    if not (scope and scope.run.instructions and context.agent in scope.speakers):
        return context
    blocks: Any = [{"text": own}] if isinstance(own, str) else own or []
    blocks = [*blocks, {"text": scope.run.instructions}]
    if all(block.keys() == {"text"} for block in blocks):  # else it has cache points
        blocks = "\n\n".join(block["text"] for block in blocks)
    return context.replace(system_prompt=blocks)


def _execute(context: Any, proceed: Any) -> Any:
    scope = SCOPE.get()
    return scope.calls.execute(context, proceed) if scope else proceed(context)


def _mark_prompt(scope: Scope, event: MessageAddedEvent) -> None:
    if event.agent in scope.unprompted:
        scope.unprompted.remove(event.agent)
        snapshots.mark(event.message)


def _order_results(messages: list[Any]) -> None:
    """A pause leaves results in the order they finished, but Gemini pairs them by position."""
    if len(messages) > 1 and all("toolResult" in block for block in messages[-1]["content"]):
        uses = [block["toolUse"] for block in messages[-2]["content"] if "toolUse" in block]
        order = {use["toolUseId"]: index for index, use in enumerate(uses)}
        messages[-1]["content"].sort(key=lambda b: order.get(b["toolResult"]["toolUseId"], 0))


async def _stream(scope: Scope, runner: Any, events: Any) -> AsyncGenerator[Any, None]:
    scope.meet(runner)
    member, speaks = scope.members[runner], runner in scope.speakers
    if speaks and not member.lasts and not runner._interrupt_state.activated:
        runner.messages += copy.deepcopy(scope.earlier)
    try:
        async for event in events:
            if speaks:
                is_first = "data" in event and not scope.speech.is_open(runner)
                scope.speech.hear(runner, member.speaker, event)
                if is_first:  # send it now: Strands reads buffered chunks without yielding
                    await asyncio.sleep(0)
            yield event
    except Exception as error:
        if member.is_helper:  # its parent's model is given the exception's text
            raise RuntimeError(tool_failure(error)) from None
        raise


async def _call_model(scope: Scope, _: Any, events: Any) -> AsyncGenerator[Any, None]:
    if scope.error:
        raise scope.error
    call = scope.run.model_call("agent", helper=False)
    async for event in call.stream(events):
        if "stop" in event:
            usage = event["stop"][2]
            call.count(usage["inputTokens"], usage["outputTokens"])
        yield event


def _around(method: Any, wrapper: Any) -> Any:
    @wraps(method)
    async def in_turn(owner: Any, *arguments: Any, **options: Any) -> AsyncGenerator[Any, None]:
        async with aclosing(method(owner, *arguments, **options)) as own:
            scope = SCOPE.get()
            async with aclosing(wrapper(scope, owner, own) if scope else own) as events:
                async for event in events:
                    yield event

    return in_turn


def _on_server_loop(method: Any) -> Any:
    """Strands would start a second event loop, on which the shared model client cannot work."""

    @wraps(method)
    def in_turn(runner: Any, *arguments: Any, **options: Any) -> Any:
        scope = SCOPE.get()
        if not scope or threading.current_thread() is scope.thread:
            return method(runner, *arguments, **options)
        running = runner.invoke_async(*arguments, **options)
        return asyncio.run_coroutine_threadsafe(running, scope.loop).result()

    return in_turn


@cache
def wrap_strands() -> None:
    kind: Any
    for kind in Agent, Graph, Swarm:
        kind.stream_async = _around(kind.stream_async, _stream)
        kind.__call__ = _on_server_loop(kind.__call__)
    ModelProxy.stream = _around(ModelProxy.stream, _call_model)
