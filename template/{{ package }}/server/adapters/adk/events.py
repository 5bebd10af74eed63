"""ADK's events as the turn's own. They come after the owner's callbacks and plugins."""

from contextlib import suppress
from typing import Any

from google.adk.agents import LlmAgent
from google.adk.events import Event
from google.adk.utils._schema_utils import validate_schema
from google.adk.workflow.utils._workflow_hitl_utils import confirmation_interrupt_id

from ...core.errors import ApiError, GuardrailError
from ...core.events import ToolCall
from ..contract import QUESTION, Outcome
from ..tool_calls import as_call, result_text
from .pauses import CONFIRMATION, CREDENTIAL, Pause, pause_of
from .scope import Scope
from .stored import plain, result_shown, text_of

FILTERED = {"SAFETY", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "IMAGE_SAFETY", "MODEL_ARMOR"}


class Events:
    def __init__(self, scope: Scope, is_team: bool) -> None:
        self._run, self._agents, self._helpers = scope.run, scope.agents, scope.helpers
        self._unanswered, self._replaced = scope.unanswered, scope.closings.replaced
        self._is_team = is_team
        self._pauses: dict[str, Pause] = {}
        self._calls: dict[str, ToolCall | Pause] = {}
        """Those that wait only if their tool gave no result."""
        self._streaming: dict[tuple[str, str], str] = {}
        """The key of each open message, by its author and place."""
        self._said: dict[str, tuple[Event, str]] = {}
        """Each message's event and key, by the event's id. That is the key if no piece came."""
        self._closed: dict[str, str] = {}
        """By the id of a call that ran an agent: what its last callback gave instead."""
        self._last: Event | None = None
        self._answer: Event | None = None
        self._returned: Event | None = None
        """The one with a workflow's own output."""

    def add(self, event: Event) -> None:
        is_held = self._run.reply.unjudged
        if not event.partial:
            self._add_results(event)
            self._note_closing(event)
        elif is_held and self._is_of_model(event.author):
            return  # only what the filters let through comes whole
        if not self._helpers.runs(event.node_info.path):
            self._add_text(event)
            self._note_ending(event)
        elif (call_id := self._helpers.generator_of(event)) and text_of(event) and not is_held:
            self._run.progress(text_of(event), call_id)
        if not event.partial:
            self._add_calls(event)

    def wait_for(self, pause: Pause) -> None:
        self._pauses[pause.call.id] = pause
        self._run.reply.call(pause.call)

    @property
    def is_paused(self) -> bool:
        return bool(self._pauses or self._unanswered)

    def outcome(self, state: Any, filters_later: bool) -> Outcome:
        for event, key in self._said.values() if self._run.reply.unjudged else ():
            self._run.reply.revise(text_of(event), key)  # a callback may have edited it since
        for (author, _), key in self._streaming.items():
            if self._is_of_model(author):  # a callback dropped the whole reply
                self._run.reply.revise("", key)
        if (last := self._last) and not (last.content and last.content.parts):
            self._end_without_message(last)
        waiting = [call for name, call in self._calls.items() if name in self._unanswered]
        pauses = [*self._pauses.values(), *(each for each in waiting if isinstance(each, Pause))]
        in_client = [each for each in waiting if isinstance(each, ToolCall)]
        questions = {each.call.id: each.question for each in pauses if each.question is not None}
        return Outcome(
            state,
            [pause.call for pause in pauses] + in_client,
            questions,
            [call.id for call in in_client],
            self._output(final) if (final := self._returned or self._answer) else None,
            unfiltered=filters_later,
        )

    def _add_calls(self, event: Event) -> None:
        for call in event.get_function_calls():
            pause = pause_of(call)
            if pause and (pause.confirms or pause.call.tool == QUESTION):
                self.wait_for(pause)
            elif call.id and call.name != CONFIRMATION:
                shown = as_call(call.id, call.name, call.args)
                self._calls[call.id] = pause or shown
                self._run.reply.call(shown)
                if call.name == CREDENTIAL:
                    self._unanswered.add(call.id)

    def _add_results(self, event: Event) -> None:
        waiting = self._unanswered | event.actions.requested_tool_confirmations.keys()
        for response in event.get_function_responses():
            if response.id and response.id not in waiting:  # those have only a placeholder
                self._add_result(response.id, response.response or {})
        step = confirmation_interrupt_id(event.node_info.path)
        if step in self._run.answers and not (event.content or event.error_code):
            self._add_result(step, event.output)

    def _add_result(self, call_id: str, result: Any) -> None:
        self._run.tool_calls.after(call_id, text := result_shown(plain(result)))
        self._run.reply.result(call_id, self._closed.get(call_id, text))

    def _note_closing(self, event: Event) -> None:
        _, is_called, call_id = (event.branch or "").rpartition(f"{event.author}@")
        if is_called and event.id in self._replaced:
            self._closed[call_id] = text_of(event)

    def _add_text(self, event: Event) -> None:
        reply, text, place = self._run.reply, text_of(event), (event.author, event.node_info.path)
        if event.partial:
            reply.say(text, self._streaming.setdefault(place, event.id), self._name(event))
            return
        for earlier in self._replaced.get(event.id, ()):
            reply.revise("", self._said.pop(earlier.id, (earlier, earlier.id))[1])
            if self._returned and self._returned.id == earlier.id:
                self._returned = event
            if self._answer and self._answer.id == earlier.id:
                self._answer = None
        key = self._streaming.pop(place, event.id)
        if text:
            self._said[event.id] = event, key
        is_whole = text or self._is_of_model(event.author)
        reply.end(text if is_whole else None, key, self._name(event))

    def _is_of_model(self, author: str) -> bool:
        """Other code may stream a message without repeating it whole."""
        return isinstance(self._agents.get(author), LlmAgent)

    def _note_ending(self, event: Event) -> None:
        if not event.partial and (event.content or event.error_code or event.output is not None):
            self._last = event
            if text_of(event) or event.output is not None or _last_word(event) is not None:
                self._answer = event
            if any("/" not in path for path in event.node_info.output_for or ()):
                self._returned = event

    def _end_without_message(self, last: Event) -> None:
        if last.error_code in FILTERED:
            raise GuardrailError("A filter of the agent or its model")
        if last.error_code:  # a model can fail without raising
            reason = f"the model gave no answer ({last.error_code})"
            raise ApiError("turn_failed", f"The turn failed and was not saved: {reason}.")
        if (output := self._output(last)) is not None:  # a workflow that ends in a function
            self._run.reply.end(result_text(output), speaker=self._name(last))

    def _output(self, event: Event) -> Any:
        agent, text = self._agents.get(event.author), text_of(event)
        if not (isinstance(agent, LlmAgent) and text):
            if isinstance(agent, LlmAgent) and not event.get_function_responses():
                return None  # a filter took the text that this was made from
            return (text or _last_word(event)) if event.output is None else plain(event.output)
        if agent.output_schema:  # from the text, since filters leave `event.output` as it was
            with suppress(ValueError):  # a callback may have answered in the model's place
                return validate_schema(agent.output_schema, text)
        return text

    def _name(self, event: Event) -> str | None:
        if not self._is_team:
            return None
        is_agent = event.author in self._agents  # a function writes under its workflow's name
        return event.author if is_agent else event.node_info.name or event.author


def _last_word(event: Event) -> Any:
    """The result of a tool that answers in the model's place, with `skip_summarization`."""
    results = event.get_function_responses()
    if not (results and event.actions.skip_summarization):
        return None
    result = results[-1].response or {}
    return result["result"] if result.keys() == {"result"} else result or None
