"""AutoGen's messages as the turn's own events."""

from autogen_agentchat.messages import (
    BaseChatMessage,
    HandoffMessage,
    ModelClientStreamingChunkEvent,
    ThoughtEvent,
    ToolCallExecutionEvent,
    ToolCallRequestEvent,
)

from app.server.adapters.contract import (
    Run,
)
from app.server.events import Answers


class Reporter:
    def __init__(self, run: Run, is_team: bool) -> None:
        self._reply = run.reply
        self._is_team = is_team
        self._replaying = isinstance(run.input, Answers)
        self._thoughts: dict[str, str] = {}

    def add(self, message: object) -> None:
        match message:
            case ModelClientStreamingChunkEvent(source=source, content=text):
                self._reply.say(text, source, source if self._is_team else None)
            case ThoughtEvent(source=source, content=text):
                self._thoughts[source] = text
            case ToolCallRequestEvent(source=source):
                # Text that comes with a call arrives as a thought.
                self._end(source, None if self._replaying else self._thoughts.get(source))
                self._replaying = False
            case ToolCallExecutionEvent(content=results):
                for result in results:
                    self._reply.result(result.call_id, result.content)
            case BaseChatMessage(source=source) if not isinstance(message, HandoffMessage):
                self._end(source, message.to_text())

    def _end(self, source: str, text: str | None) -> None:
        self._thoughts.pop(source, None)
        self._reply.end(text, source, source if self._is_team else None)
