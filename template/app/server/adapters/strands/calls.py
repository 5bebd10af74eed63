"""Passes the tool calls of one turn, helpers' too, through the core."""

from collections.abc import AsyncGenerator
from traceback import walk_tb
from typing import Any

from strands.hooks import AfterToolCallEvent, BeforeToolCallEvent
from strands.middleware import ExecuteToolContext, ToolResultEvent

from app.server.adapters.contract import Run
from app.server.adapters.strands.progress import Yields
from app.server.adapters.strands.speech import Speech, call_of, result_of
from app.server.adapters.tool_calls import result_text
from app.server.adapters.tool_errors import tool_failure
from app.server.events import ToolCall

# A ValueError from these tells the model what was wrong with its own call.
EXPLAINS_ITSELF = ("strands.tools.decorator", "strands.memory.", "strands.vended_")


class Calls:
    def __init__(self, run: Run, speech: Speech) -> None:
        self.seen: dict[str, ToolCall] = {}
        self.gates: dict[str, set[str]] = {}
        """By call id, the names of the interrupts that only ask whether it may run."""
        self.running: set[str] = set()
        """At a pause, these are calls whose tool, or a helper within it, has interrupted."""
        self.resuming: set[str] = set()
        self._run, self._speech = run, speech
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
            stored = (b.get("toolUse") for b in event.agent.messages[-1]["content"])
            for use in (event.tool_use, *filter(None, stored)):
                if use["toolUseId"] == call.id:
                    use["input"] = dict(verdict.arguments)

    def after_hooks(self, event: BeforeToolCallEvent) -> None:
        call = self.seen[event.tool_use["toolUseId"]] = call_of(event.tool_use)
        self.gates[call.id] = {gate.name for gate in event.agent._intervention_registry.handlers}
        self._speech.show(call)

    async def execute(self, context: ExecuteToolContext, proceed: Any) -> AsyncGenerator[Any, None]:
        """The innermost middleware, so a retry by another comes through here again."""
        call = call_of(context.tool_use)
        verdict = self._verdicts.pop(call.id, None)
        if verdict is None:
            verdict = call if call.id in self.resuming else self._run.tool_calls.before(call)
        self.resuming.discard(call.id)
        if isinstance(verdict, str):
            yield ToolResultEvent(result(call.id, verdict))
            return
        self.running.add(call.id)
        yielded = Yields(lambda data: self._run.progress(result_text(data), call.id))
        async for event in proceed(context):
            yielded.take(event)
            yield event

    def before_filters(self, event: AfterToolCallEvent) -> None:
        call_id, error = event.tool_use["toolUseId"], event.exception
        # Strands' own text for a denial repeats the question, and gives no reason.
        if isinstance(verdict := self._verdicts.pop(call_id, None), str):
            status = "success" if call_id in self._run.answers.results else "error"
            event.result = result(call_id, verdict, status)
        elif error and event.selected_tool and not _explains_itself(error):
            event.result["content"] = [{"text": tool_failure(error)}]

    def after_filters(self, event: AfterToolCallEvent, is_shown: bool) -> None:
        call_id, text = result_of(event.result)
        self.running.discard(call_id)
        self._run.tool_calls.after(call_id, text)
        if (is_shown or call_id in self._run.answers) and not event.retry:
            self._run.reply.result(call_id, text)


def result(call_id: str, text: str, status: Any = "success") -> Any:
    return {"toolUseId": call_id, "status": status, "content": [{"text": text}]}


def _explains_itself(error: Exception) -> bool:
    modules = [frame.f_globals.get("__name__", "") for frame, _ in walk_tb(error.__traceback__)]
    return isinstance(error, ValueError) and "".join(modules[-1:]).startswith(EXPLAINS_ITSELF)
