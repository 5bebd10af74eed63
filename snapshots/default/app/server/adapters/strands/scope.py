"""One turn's agents, and the hooks that pass their calls through the server."""

import asyncio
import copy
import threading
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from contextvars import ContextVar
from typing import Any
from weakref import WeakSet

from strands import Agent, hooks
from strands.middleware import ExecuteToolStage, InvokeModelStage
from strands.types.content import Message

from ..contract import Run, Setup
from . import pauses, sharing, teams
from .checks import is_local, problems_in_turn
from .defaults import replace_defaults
from .events import Events
from .filters import When, filters_of, holding
from .members import Member, Runner, members, memory_of, session_manager_of
from .messages import mark, order_results
from .tool_calls import Calls

FIRST, LAST = hooks.HookOrder.SDK_FIRST - 1, hooks.HookOrder.SDK_LAST + 1
_used: WeakSet[Runner] = WeakSet()


class Scope:
    def __init__(self, run: Run, setup: Setup, saves_instead: bool) -> None:
        self.run = run
        self.saves_instead = saves_instead
        """Whether the server takes the place of the session managers that `build_agent` makes."""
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
        self.filters: dict[str, When] = {}
        self.streaming: set[Runner] = set()
        self.loop, self.thread = asyncio.get_running_loop(), threading.current_thread()
        self._setup = setup

    @property
    def agents(self) -> list[Agent]:
        return [each for each in self.members if isinstance(each, Agent)]

    def start(self, built: list[Member]) -> None:
        if self.saves_instead and any(session_manager_of(each.runner) for each in built):
            raise sharing.MixesSessionsError(sharing.MANAGED)
        self.built = built
        self._judge()
        for member in built:
            self._adopt(member)
            if isinstance(agent := member.runner, Agent):
                agent.messages = copy.deepcopy(agent.messages)  # it may be a constant of examples
                self.speakers.update(() if member.is_helper else [agent])
                self.unprompted.update([agent] if member.speaker else ())

    def meet(self, runner: Runner) -> None:
        """One that `build_agent` did not return."""
        for member in () if runner in self.members else members(runner):
            if self._adopt(member):
                self.calls.hides_yields |= bool(filters_of([member]))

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

    def _adopt(self, member: Member) -> bool:
        """Whether it is new to this turn."""
        if (runner := member.runner) in self.members:
            return False
        problem = sharing.join_turn(runner, was_used=runner in _used)
        if isinstance(runner, Agent):
            problem = problem or next(problems_in_turn(runner, self._setup), None)
        if problem:
            self.error = sharing.MixesSessionsError(problem)
            raise self.error
        if runner not in _used:
            _used.add(runner)
            _add_hooks(runner)
        replace_defaults(runner)
        if self._setup.memory and isinstance(runner, Agent) and (manager := memory_of(runner)):
            for store in filter(is_local, manager._stores):
                self._setup.memory.bind(store)
        self.members[runner] = member
        return True

    def _judge(self) -> None:
        """Before anything is said."""
        self.filters = filters_of(self.built)
        self.events.is_filtered = bool(names := holding(self.filters))
        self.run.hold(names)

    def _open(self, runner: Runner) -> None:
        if self.built and runner is self.built[0].runner:
            if self.filters and not self.events.is_filtered:
                self._judge()
            pauses.acknowledge(self.run)

    def _after_node(self, event: Any) -> None:
        if any(member.runner is event.source for member in self.built):
            teams.after_node(event.source, event.node_id, self.events)

    def _after_team(self, event: Any) -> None:
        teams.review(event.source, self.events)

    def _watch_for_exit(self, _: Any) -> None:
        """Before 1.70, a call whose tool or hook ran `sys.exit()` is dropped with its task."""

        def note(task: asyncio.Task[Any]) -> None:
            error = None if task.cancelled() else task.exception()
            if isinstance(error, RuntimeError) and isinstance(error.__cause__, SystemExit):
                self.error = self.error or error

        if task := asyncio.current_task():
            task.add_done_callback(note)

    def _mark_prompt(self, event: hooks.MessageAddedEvent) -> None:
        if event.agent in self.unprompted:
            self.unprompted.remove(event.agent)
            mark(event.message)


SCOPE: ContextVar[Scope | None] = ContextVar("strands_scope", default=None)


def _add_hooks(runner: Runner) -> None:
    """They find their scope anew each time, since the runner may outlive the turn."""

    def add(kind: Any, order: int, hook: Callable[[Scope, Any], None]) -> None:
        runner.add_hook(lambda e: hook(s, e) if (s := SCOPE.get()) else None, kind, order=order)

    if not isinstance(runner, Agent):
        add(hooks.BeforeMultiAgentInvocationEvent, LAST, lambda s, e: s._open(e.source))
        add(hooks.AfterNodeCallEvent, LAST, Scope._after_node)
        add(hooks.AfterMultiAgentInvocationEvent, LAST, Scope._after_team)
        return
    add(hooks.BeforeInvocationEvent, LAST, lambda s, e: s._open(e.agent))
    add(hooks.MessageAddedEvent, FIRST, Scope._mark_prompt)
    add(hooks.BeforeModelCallEvent, LAST, lambda _, e: order_results(e.agent.messages))
    add(hooks.BeforeToolCallEvent, FIRST, Scope._watch_for_exit)
    add(hooks.BeforeToolCallEvent, FIRST, lambda s, e: s.calls.before_hooks(e))
    add(hooks.BeforeToolCallEvent, LAST, lambda s, e: s.calls.after_hooks(e))
    add(hooks.AfterToolCallEvent, FIRST, lambda s, e: s.calls.before_filters(e))
    add(hooks.AfterToolCallEvent, LAST, lambda s, e: s.calls.after_filters(e, s.speakers))
    runner.add_middleware(ExecuteToolStage, _execute)
    runner.add_middleware(InvokeModelStage, _ask)


def _execute(context: Any, proceed: Any) -> Any:
    return s.calls.execute(context, proceed) if (s := SCOPE.get()) else proceed(context)


def _ask(context: Any, proceed: Any) -> Any:
    return s.ticketed(proceed(context), context.agent) if (s := SCOPE.get()) else proceed(context)
