"""ADK's events as the turn's own."""

from google.adk.events import Event

from app.server.adapters.contract import Run, result_text
from app.server.errors import ApiError
from app.server.events import Text, ToolCall, ToolResult

CONFIRMATION = "adk_request_confirmation"


class Reply:
    def __init__(self, run: Run, unanswered: set[str | None], silent: set[str]) -> None:
        self._run = run
        self._silent = silent
        self._unanswered = unanswered
        self._open: dict[str, ToolCall] = {}
        self._approvals: dict[str, ToolCall] = {}
        self._last: Event | None = None
        self._speaker: str | None = None
        self._streaming: tuple[str, str | None] | None = None
        self._held: list[tuple[str, str]] = []
        self._late: set[tuple[str, str | None]] = set()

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
                self._run.emit(self._open[call.id])
                if call.name.startswith("adk_request_"):  # for input or a credential
                    self._unanswered.add(call.id)
        self.add_results(event)

    def add_results(self, event: Event) -> None:
        waiting = self._unanswered | event.actions.requested_tool_confirmations.keys()
        for response in event.get_function_responses():
            if response.id and response.id not in waiting:  # those have only a placeholder
                result = response.response or {}
                text = result_text(result["result"] if result.keys() == {"result"} else result)
                self._run.emit(ToolResult(response.id, text))

    def finish(self) -> tuple[list[ToolCall], list[ToolCall]]:
        """The calls that wait for approval, and those that wait for the client."""
        if (last := self._last) and not (last.content and last.content.parts):
            if last.error_code:  # a model can fail without raising
                reason = f"the model gave no answer ({last.error_code})"
                raise ApiError("turn_failed", f"The turn failed and was not saved: {reason}.")
            if last.output is not None:  # a workflow that ends in a function
                self._say(last.node_info.name, result_text(last.output))
        client_calls = [call for call in self._open.values() if call.id in self._unanswered]
        return list(self._approvals.values()), client_calls

    def _add_text(self, event: Event) -> None:
        """One agent streams at a time. Those that run beside it follow, each in one piece."""
        parts = event.content.parts or [] if event.content else []
        text = "".join(part.text for part in parts if part.text and not part.thought)
        source = (event.author, event.branch)
        if event.partial:
            if text and self._streaming in (None, source) and source not in self._late:
                self._streaming = source
                self._say(event.author, text)
            elif text:
                self._late.add(source)
            return
        self._late.discard(source)
        if self._streaming == source:
            self._streaming = None  # this event repeats what was streamed
        elif text:
            self._held.append((event.author, text))
        while self._held and not self._streaming:
            self._say(*self._held.pop(0))

    def _say(self, speaker: str, text: str) -> None:
        self._run.emit(Text(text if self._speaker in (None, speaker) else f"\n\n{text}"))
        self._speaker = speaker
