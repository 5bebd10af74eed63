"""One turn's agents, and the hooks that pass their calls through the server."""

import asyncio
import threading
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from contextvars import ContextVar
from typing import Any
from weakref import WeakSet

from strands import Agent, hooks
from strands.middleware import ExecuteToolStage, InvokeModelContext, InvokeModelStage
from strands.multiagent import Swarm
from strands.types.content import Message

from ..contract import Run, Setup
from . import limits, pauses, sharing, teams
from .checks import is_local, problems_in_turn
from .defaults import replace_defaults
from .events import Events
from .filters import Filter, filters_of
from .members import Member, Runner, members, memory_of
from .messages import mark
from .tool_calls import Calls

FIRST, LAST = hooks.HookOrder.SDK_FIRST - 1, hooks.HookOrder.SDK_LAST + 1
_used: WeakSet[Runner] = WeakSet()


class Scope:
    def __init__(self, run: Run, setup: Setup) -> None:
        self.run = run
        self.built: list[Member] = []
        """What `build_agent` returned, top first."""
        self.error: Exception | None = None
        """Fails the turn at its next model call, since Strands swallows a tool's exception."""
        self.events = Events(run.reply)
        self.calls = Calls(run, self.events)
        self.members: dict[Runner, Member] = {}
        self.speakers: set[Agent] = set()
        self.unprompted: set[Runner] = set()
        """Members of a team that this turn has not reached yet."""
        self.earlier: list[Message] = []
        """The turns before this one, for members that Strands starts afresh each time."""
        self.filters: list[Filter] = []
        self.may_gain_filters = False
        """A hook at the start holds nothing, but it may add a filter."""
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
        problem = sharing.join_turn(runner, was_used=runner in _used)
        if problem := problem or next(problems_in_turn(runner, self._setup), None):
            self.error = sharing.MixesSessionsError(problem)
            raise self.error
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
        """One that `build_agent` did not return."""
        for member in () if runner in self.members else members(runner):
            if member.runner not in self.members:
                self.adopt(member)
                self.calls.hides_yields |= bool(filters_of([member], None))

    def judge(self) -> None:
        """Call it before anything is said."""
        root, found = self.built[0].runner, filters_of(self.built, None)
        self.filters = filters_of(self.built, root) if found else []
        self.may_gain_filters = bool(found and not self.filters)
        self.events.is_filtered = bool(self.filters)
        self.run.hold([each.name for each in self.filters])

    async def ticketed(self, answer: Any, agent: Any = None) -> AsyncGenerator[Any, None]:
        if self.error:
            raise self.error
        name = (self.members[agent].path or agent.name) if agent else "model"
        call, pieces = self.run.model_call(name, helper=agent not in self.speakers), []
        async with aclosing(call.stream(answer)) as stream:
            async for event in stream:
                pieces.append(event.get("data", ""))
                if usage := event.get("event", event).get("metadata", {}).get("usage"):
                    call.count(usage.get("inputTokens", 0), usage.get("outputTokens", 0))
                if agent and "stop" in event:
                    self.events.written[agent] = "".join(pieces)
                yield event


SCOPE: ContextVar[Scope | None] = ContextVar("strands_scope", default=None)


def _add_hooks(runner: Runner) -> None:
    def add(kind: Any, order: int, hook: Callable[[Scope, Any], None]) -> None:
        runner.add_hook(lambda e: hook(s, e) if (s := SCOPE.get()) else None, kind, order=order)

    if not isinstance(runner, Agent):
        add(hooks.BeforeMultiAgentInvocationEvent, LAST, lambda s, e: _open(s, e.source))
        add(hooks.AfterNodeCallEvent, LAST, _after_node)
        add(hooks.AfterMultiAgentInvocationEvent, LAST, _after_team)
        return
    add(hooks.BeforeInvocationEvent, LAST, lambda s, e: _open(s, e.agent))
    add(hooks.MessageAddedEvent, FIRST, _mark_prompt)
    add(hooks.BeforeModelCallEvent, LAST, lambda _, event: _order_results(event.agent.messages))
    add(hooks.BeforeToolCallEvent, FIRST, lambda s, e: s.calls.before_hooks(e))
    add(hooks.BeforeToolCallEvent, LAST, lambda s, e: s.calls.after_hooks(e))
    add(hooks.AfterToolCallEvent, FIRST, lambda s, e: s.calls.before_filters(e))
    add(hooks.AfterToolCallEvent, LAST, lambda s, e: s.calls.after_filters(e, s.speakers))
    runner.add_middleware(ExecuteToolStage, _execute)
    runner.add_middleware(InvokeModelStage.Input, _instruct)
    runner.add_middleware(InvokeModelStage, _ask)


def _open(scope: Scope, runner: Runner) -> None:
    if scope.built and runner is scope.built[0].runner:
        if scope.may_gain_filters:
            scope.judge()
        pauses.acknowledge(scope.run)


def _after_node(scope: Scope, event: Any) -> None:
    if any(member.runner is event.source for member in scope.built):
        teams.after_node(event.source, event.node_id, scope.events)


def _after_team(scope: Scope, event: Any) -> None:
    teams.review(event.source, event.source.nodes, scope.events)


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


def _mark_prompt(scope: Scope, event: hooks.MessageAddedEvent) -> None:
    if event.agent in scope.unprompted:
        scope.unprompted.remove(event.agent)
        mark(event.message)


def _order_results(messages: list[Any]) -> None:
    """A pause leaves results in the order they finished, but Gemini pairs them by position."""
    if len(messages) > 1 and all("toolResult" in block for block in messages[-1]["content"]):
        uses = [block["toolUse"] for block in messages[-2]["content"] if "toolUse" in block]
        order = {use["toolUseId"]: index for index, use in enumerate(uses)}
        messages[-1]["content"].sort(key=lambda b: order.get(b["toolResult"]["toolUseId"], 0))
