"""ADK's events as the turn's own."""

from google.adk.events import Event

from app.server.adapters.contract import (
    Run,
)
from app.server.adapters.tool_calls import (
    result_text,
)
from app.server.errors import ApiError
from app.server.events import ToolCall

CONFIRMATION = "adk_request_confirmation"


class Reporter:
    def __init__(
        self, run: Run, unanswered: set[str | None], silent: set[str], is_team: bool
    ) -> None:
        self._run = run
        self._silent = silent
        self._unanswered = unanswered
        self._open: dict[str, ToolCall] = {}
        self._approvals: dict[str, ToolCall] = {}
        self._last: Event | None = None
        self._names_speakers = is_team

    def add(self, event: Event) -> None:
        if event.author not in self._silent:
            self._add_text(event)
        if event.partial:
            return
        if event.content or event.error_code or event.output is not None:
            self._last = event
        for call in event.get_function_calls():
            if call.name == CONFIRMATION:
                asked = (call.args or {})["originalFunctionCall"]
                arguments = asked.get("args") or {}
                self._approvals[asked["id"]] = ToolCall(asked["id"], asked["name"], arguments)
            elif call.id and call.name:
                self._open[call.id] = ToolCall(call.id, call.name, call.args or {})
                self._run.reply.call(self._open[call.id])
                if call.name.startswith("adk_request_"):  # for input or a credential
                    self._unanswered.add(call.id)
        self.add_results(event)

    def add_results(self, event: Event) -> None:
        waiting = self._unanswered | event.actions.requested_tool_confirmations.keys()
        for response in event.get_function_responses():
            if response.id and response.id not in waiting:  # those have only a placeholder
                result = response.response or {}
                text = result_text(result["result"] if result.keys() == {"result"} else result)
                self._run.reply.result(response.id, text)

    def finish(self) -> tuple[list[ToolCall], list[ToolCall]]:
        """The calls that wait for approval, and those that wait for the client."""
        if (last := self._last) and not (last.content and last.content.parts):
            if last.error_code:  # a model can fail without raising
                reason = f"the model gave no answer ({last.error_code})"
                raise ApiError("turn_failed", f"The turn failed and was not saved: {reason}.")
            if last.output is not None:  # a workflow that ends in a function
                self._run.reply.end(
                    result_text(last.output), speaker=self._speaker(last.node_info.name)
                )
        client_calls = [call for call in self._open.values() if call.id in self._unanswered]
        return list(self._approvals.values()), client_calls

    def _add_text(self, event: Event) -> None:
        parts = event.content.parts or [] if event.content else []
        text = "".join(part.text for part in parts if part.text and not part.thought)
        add = self._run.reply.say if event.partial else self._run.reply.end
        add(text, (event.author, event.branch), self._speaker(event.author))

    def _speaker(self, name: str) -> str | None:
        return name if self._names_speakers else None
