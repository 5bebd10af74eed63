"""Passes the tool calls of one turn, helpers' too, through the core."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from copy import deepcopy
from traceback import walk_tb
from typing import Any

from strands import Agent
from strands.hooks import AfterToolCallEvent, BeforeToolCallEvent
from strands.middleware import ExecuteToolContext, ToolResultEvent

from ...core.errors import ApiError, causes
from ...core.events import ToolCall
from ..contract import Run
from ..tool_calls import result_text
from ..tool_errors import MISTAKES, tool_failure
from .events import Events
from .messages import call_of, result, result_of, uses_in
from .sharing import MixesSessionsError

# A ValueError from these tells the model what was wrong with its own call.
EXPLAINS_ITSELF = ("strands.tools.decorator", "strands.memory.", "strands.vended_")
TOOLS_PACKAGE = "strands_tools."
IN_HELPER = "(A helper's result is not shown, since the agent's filters do not see it.)"
WAIT_SECONDS = 0.05
NEEDS_ROLE = "server_role"


class Calls:
    def __init__(self, run: Run, events: Events) -> None:
        self.seen: dict[str, ToolCall] = {}
        self.gates: dict[str, set[str]] = {}
        """By call id, the names of the interrupts that only ask whether it may run."""
        self.running: set[str] = set()
        """At a pause, these are calls whose tool, or a helper within it, has interrupted."""
        self.resuming: set[str] = set()
        self.hides_yields = False
        """Set once a tool runs an agent with filters, whose raw words it might yield."""
        self._run, self._events = run, events
        self._in_helpers: list[str] = []
        self._approved: dict[str, ToolCall] = {}
        self._verdicts: dict[str, ToolCall | str] = {}

    def before_hooks(self, event: BeforeToolCallEvent) -> None:
        """An answer comes first, so that the owner's hooks judge the arguments that will run."""
        call = call_of(event.tool_use)
        if call.id not in self._run.answers:
            return
        verdict = self._verdicts[call.id] = self._run.tool_calls.before(call)
        decision = self._run.answers.decisions.get(call.id)
        if isinstance(verdict, str):
            if decision:
                event.cancel_tool = verdict
        elif decision and decision.arguments is not None:
            _set_arguments(event, verdict)
        elif decision and call.id not in self._run.state.get("questions", ()):
            self._approved[call.id] = deepcopy(verdict)

    def after_hooks(self, event: BeforeToolCallEvent) -> None:
        """Hooks run again on a resume, and must not change twice what the approver saw."""
        approved = self._approved.pop(event.tool_use["toolUseId"], None)
        if approved and approved.tool == event.tool_use["name"]:
            _set_arguments(event, approved)
        call = self.seen[event.tool_use["toolUseId"]] = call_of(event.tool_use)
        self.gates[call.id] = {gate.name for gate in event.agent._intervention_registry.handlers}
        self._events.show(call)
        if not event.cancel_tool and self._run.tool_calls.must_ask(call):
            self.gates[call.id].add(NEEDS_ROLE)
            event.interrupt(NEEDS_ROLE)

    async def execute(self, context: ExecuteToolContext, proceed: Any) -> AsyncGenerator[Any, None]:
        """The innermost middleware, so a retry by another comes through here again."""
        call = call_of(context.tool_use)
        verdict = self._verdicts.pop(call.id, None)
        if verdict is None:
            is_spent = f"{call.tool} {call.id}" in self._run.tool_calls.spent
            goes_on = is_spent and call.id in self.resuming  # it was approved before it paused
            verdict = call if goes_on else self._run.tool_calls.before(call)
        self.resuming.discard(call.id)
        if isinstance(verdict, str):
            yield ToolResultEvent(result(call.id, verdict))
            return
        self.running.add(call.id)
        yielded = Yields(lambda data: self._report(data, call.id))
        # A delegate's words would stream past its parent's filters, which get only its answer.
        is_quiet = self._is_guarded and getattr(context.tool, "delegate", False)
        async for event in self._run.recorded("tool", proceed)(context):
            yielded.take(event)
            if not (is_quiet and event.get("type") == "tool_stream"):
                yield event

    def before_filters(self, event: AfterToolCallEvent) -> None:
        call_id, error = event.tool_use["toolUseId"], event.exception
        # Strands' own text for a denial repeats the question, and gives no reason.
        if isinstance(verdict := self._verdicts.pop(call_id, None), str):
            status = "success" if call_id in self._run.answers.results else "error"
            event.result = result(call_id, verdict, status)
        elif error and is_refusal(error):
            raise error
        elif error and event.selected_tool and not explains_itself(error):
            is_owners = all(tool.name != event.tool_use["name"] for tool in self._run.tools)
            event.result["content"] = [{"text": tool_failure(error, corrects=is_owners)}]

    def after_filters(self, event: AfterToolCallEvent, speakers: set[Agent]) -> None:
        is_shown = event.agent in speakers
        call_id, text = result_of(event.result)
        self.running.discard(call_id)
        self._run.tool_calls.after(call_id, text)
        if (is_shown or call_id in self._run.answers) and not event.retry:
            self._events.result(call_id, text)
            self._in_helpers += [] if is_shown else [call_id]

    def close(self) -> None:
        for call_id in self._in_helpers if self._is_guarded else ():
            self._run.reply.revise_result(call_id, IN_HELPER)

    @property
    def _is_guarded(self) -> bool:
        return self._run.reply.held and self._events.is_filtered

    def _report(self, data: Any, call_id: str) -> None:
        """No filter sees a yield, which may be a piece of the result."""
        if not (self._run.reply.held or self.hides_yields):
            self._run.progress(result_text(data), call_id)


class Yields:
    """A generator tool's, as progress. The last is the result, which no client may see before the
    owner's filters have. So each waits a moment, to see whether the tool ends."""

    def __init__(self, report: Callable[[Any], None]) -> None:
        self._report = report
        self._waiting: list[Any] = []
        self._has_helper = False
        self._timer: asyncio.TimerHandle | None = None

    def take(self, event: Any) -> None:
        if self._timer:
            self._timer.cancel()
        if event.get("type") != "tool_stream":
            self._waiting.clear()
            return
        self._send()
        data = event["tool_stream_event"]["data"]
        if not self._is_helpers(data):
            self._waiting.append(data)
            self._timer = asyncio.get_running_loop().call_later(WAIT_SECONDS, self._send)

    def _is_helpers(self, data: Any) -> bool:
        """A helper's events come this way too, from its first on. Its words are not the user's."""
        self._has_helper |= isinstance(data, dict) and "init_event_loop" in data
        return self._has_helper and not isinstance(data, str)

    def _send(self) -> None:
        while self._waiting:
            self._report(self._waiting.pop())


def is_refusal(error: BaseException) -> bool:
    """Strands would show it to the model as a tool's failure, and go on."""
    own = (cause for cause in causes(error) if isinstance(cause, ApiError))
    return any(c.code == "guardrail_tripped" or isinstance(c, MixesSessionsError) for c in own)


def _set_arguments(event: BeforeToolCallEvent, call: ToolCall) -> None:
    for use in (event.tool_use, *uses_in(event.agent.messages[-1])):
        if (use["toolUseId"], use["name"]) == (call.id, call.tool):
            use["input"] = deepcopy(call.arguments)


def explains_itself(error: Exception) -> bool:
    modules = [frame.f_globals.get("__name__", "") for frame, _ in walk_tb(error.__traceback__)]
    module = "".join(modules[-1:])
    if module.startswith(TOOLS_PACKAGE):  # which also quotes the errors of connections
        quoted = [cause for cause in causes(error) if str(cause) in str(error)]
        return all(isinstance(c, MISTAKES) and not isinstance(c, OSError) for c in quoted)
    return isinstance(error, ValueError) and module.startswith(EXPLAINS_ITSELF)
