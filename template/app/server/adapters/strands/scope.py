"""One turn's agents, and the hooks that pass their calls through the server."""

import asyncio
import threading
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from contextvars import ContextVar
from typing import Any
from weakref import WeakSet

from strands import Agent
from strands.hooks import (
    AfterMultiAgentInvocationEvent,
    AfterNodeCallEvent,
    AfterToolCallEvent,
    BeforeInvocationEvent,
    BeforeModelCallEvent,
    BeforeMultiAgentInvocationEvent,
    BeforeToolCallEvent,
    HookOrder,
    MessageAddedEvent,
)
from strands.middleware import ExecuteToolStage, InvokeModelContext, InvokeModelStage
from strands.multiagent import Swarm
from strands.types.content import Message

from ..contract import Run, Setup
from . import guests, limits, pauses, shared, snapshots, teams
from .calls import Calls
from .checks import is_local, memory_problems
from .defaults import replace_defaults
from .filters import Filter, filters_of
from .members import Member, Runner, members, memory_of
from .origins import Turn
from .speech import Speech

FIRST, LAST = HookOrder.SDK_FIRST - 1, HookOrder.SDK_LAST + 1
_used: WeakSet[Runner] = WeakSet()


class Scope:
    """One turn's agents."""

    def __init__(self, run: Run, setup: Setup, turn: Turn) -> None:
        self.run, self.turn = run, turn
        self.speech = Speech(run.reply)
        self.calls = Calls(run, self.speech)
        self.members: dict[Runner, Member] = {}
        self.speakers: set[Agent] = set()
        self.unprompted: set[Runner] = set()
        """Members of a team that this turn has not reached yet."""
        self.earlier: list[Message] = []
        """The turns before this one, for members that Strands starts afresh each time."""
        self.built: list[Member] = []
        """What `build_agent` returned, top first."""
        self.filters: list[Filter] = []
        self.streaming: set[Runner] = set()
        self.loop, self.thread = asyncio.get_running_loop(), threading.current_thread()
        self._setup = setup

    @property
    def agents(self) -> list[Agent]:
        return [each for each in self.members if isinstance(each, Agent)]

    def adopt(self, member: Member) -> None:
        runner = member.runner
        if runner in self.members:
            return
        if problem := self._problem(runner):
            self.turn.error = guests.refusal(problem)
            raise self.turn.error
        if runner not in _used:
            _add_hooks(runner)
        if isinstance(runner, Swarm):
            limits.lift(runner)
        if isinstance(runner, Agent):
            replace_defaults(runner)
            if self._setup.memory and (manager := memory_of(runner)):
                for store in filter(is_local, manager._stores):
                    self._setup.memory.bind(store)
        _used.add(runner)
        self.members[runner] = member

    def meet(self, runner: Runner) -> None:
        """One that `build_agent` did not return. It may be kept somewhere for the next turn."""
        for member in () if runner in self.members else members(runner):
            if member.runner not in self.members:
                shared.finish_setup(self.turn, member.runner)
                shared.share(member)
                self.adopt(member)
                self.calls.hides_yields |= bool(filters_of([member], None))

    def judge(self) -> None:
        """Call it before anything is said."""
        self.filters = filters_of(self.built, self.built[0].runner)
        self.speech.is_filtered = bool(self.filters)
        self.run.hold([each.name for each in self.filters])

    async def ticketed(self, events: Any, agent: Any = None) -> AsyncGenerator[Any, None]:
        if self.turn.error:
            raise self.turn.error
        name = (self.members[agent].path or agent.name) if agent else "model"
        call, pieces = self.run.model_call(name, helper=agent not in self.speakers), []
        async with aclosing(call.stream(events)) as stream:
            async for event in stream:
                pieces.append(event.get("data", ""))
                if usage := event.get("event", event).get("metadata", {}).get("usage"):
                    call.count(usage.get("inputTokens", 0), usage.get("outputTokens", 0))
                if agent and "stop" in event:
                    self.speech.written[agent] = "".join(pieces)
                yield event

    def _problem(self, runner: Runner) -> str | None:
        if runner in _used and not shared.is_shared(runner):
            return f"An earlier turn has used it. {guests.ANEW}"
        stores = memory_problems(runner, self._setup) if isinstance(runner, Agent) else iter(())
        return guests.problem_in_turn(runner, self.turn) or next(stores, None)


SCOPE: ContextVar[Scope | None] = ContextVar("strands_scope", default=None)


def _add_hooks(runner: Runner) -> None:
    def add(kind: Any, order: int, hook: Callable[[Scope, Any], None]) -> None:
        runner.add_hook(lambda e: hook(s, e) if (s := SCOPE.get()) else None, kind, order=order)

    if not isinstance(runner, Agent):
        add(BeforeMultiAgentInvocationEvent, LAST, lambda scope, event: _open(scope, event.source))
        add(AfterNodeCallEvent, LAST, _after_node)
        add(AfterMultiAgentInvocationEvent, LAST, _after_team)
        return
    add(BeforeInvocationEvent, LAST, lambda scope, event: _open(scope, event.agent))
    add(MessageAddedEvent, FIRST, _mark_prompt)
    add(BeforeModelCallEvent, LAST, lambda _, event: _order_results(event.agent.messages))
    add(BeforeToolCallEvent, FIRST, lambda scope, event: scope.calls.before_hooks(event))
    add(BeforeToolCallEvent, LAST, lambda scope, event: scope.calls.after_hooks(event))
    add(AfterToolCallEvent, FIRST, lambda scope, event: scope.calls.before_filters(event))
    add(AfterToolCallEvent, LAST, lambda s, e: s.calls.after_filters(e, e.agent in s.speakers))
    runner.add_middleware(ExecuteToolStage, _execute)
    runner.add_middleware(InvokeModelStage.Input, _instruct)
    runner.add_middleware(InvokeModelStage, _ask)


def _open(scope: Scope, runner: Runner) -> None:
    if runner is scope.built[0].runner:
        if not scope.filters:  # a hook at the start holds nothing, but it may have added a filter
            scope.judge()
        pauses.acknowledge(scope.run)


def _after_node(scope: Scope, event: Any) -> None:
    if any(member.runner is event.source for member in scope.built):
        teams.after_node(event.source, event.node_id, scope.speech)


def _after_team(scope: Scope, event: Any) -> None:
    teams.review(event.source, event.source.nodes, scope.speech)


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


def _ask(context: Any, proceed: Any) -> Any:
    scope = SCOPE.get()
    return scope.ticketed(proceed(context), context.agent) if scope else proceed(context)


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
