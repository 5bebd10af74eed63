"""AutoGen's messages as the turn's own events."""

from autogen_agentchat.messages import (
    BaseChatMessage,
    HandoffMessage,
    ModelClientStreamingChunkEvent,
    ThoughtEvent,
    ToolCallExecutionEvent,
    ToolCallRequestEvent,
)

from app.server.adapters.contract import Run
from app.server.events import Text, ToolResult


class Reply:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._replaying = run.prompt is None
        self._thoughts: dict[str, str] = {}
        self._speaker: str | None = None
        self._streaming: str | None = None
        self._late: set[str] = set()
        self._held: list[tuple[str, str]] = []

    def add(self, message: object) -> None:
        match message:
            case ModelClientStreamingChunkEvent(source=source, content=text):
                # One agent streams at a time. Those beside it follow, each in one piece.
                if self._streaming in (None, source) and source not in self._late:
                    self._streaming = source
                    self._say(source, text)
                else:
                    self._late.add(source)
            case ThoughtEvent(source=source, content=text):
                self._thoughts[source] = text
            case ToolCallRequestEvent(source=source):
                # Text that comes with a call arrives as a thought.
                self._end(source, "" if self._replaying else self._thoughts.get(source, ""))
                self._replaying = False
            case ToolCallExecutionEvent(content=results):
                for result in results:
                    self._run.emit(ToolResult(result.call_id, result.content))
            case BaseChatMessage(source=source) if not isinstance(message, HandoffMessage):
                self._end(source, message.to_text())

    def _end(self, source: str, text: str) -> None:
        self._thoughts.pop(source, None)
        self._late.discard(source)
        if self._streaming == source:
            self._streaming = None  # the text repeats what was streamed
        elif text:
            self._held.append((source, text))
        while self._held and not self._streaming:
            self._say(*self._held.pop(0))

    def _say(self, speaker: str, text: str) -> None:
        self._run.emit(Text(text if self._speaker in (None, speaker) else f"\n\n{text}"))
        self._speaker = speaker
