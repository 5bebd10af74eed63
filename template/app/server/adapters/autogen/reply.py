"""AutoGen's messages as the turn's own events."""

from typing import Any

from autogen_agentchat.messages import (
    BaseAgentEvent,
    BaseChatMessage,
    HandoffMessage,
    ModelClientStreamingChunkEvent,
    StructuredMessage,
    ThoughtEvent,
    ToolCallExecutionEvent,
    ToolCallRequestEvent,
)

from app.server.adapters.autogen.agents import Node, speakers, wrapped
from app.server.adapters.autogen.reasoning import without_reasoning
from app.server.adapters.autogen.turn import Turn
from app.server.adapters.tool_calls import TOOL_GONE, as_call
from app.server.window.messages import UNFINISHED


class Reporter:
    """Streamed text is a draft: it stays only as far as a whole message then bears it out."""

    def __init__(self, turn: Turn, root: Node, output: Any) -> None:
        self.output = output
        """The last answer: its object or its text."""
        self._turn, self._reply = turn, turn.run.reply
        nodes = list(speakers(root))
        self._is_team = len(nodes) > 1
        self._inside = {n.name: [s.name for s in speakers(n)] for n in nodes if wrapped(n)}
        self._drafts: set[str] = set()
        self._thoughts: dict[str, str] = {}
        self._keys: dict[str, str] = {}
        self._unanswered = {*turn.run.answers.decisions, *turn.run.answers.results}

    def add(self, message: BaseAgentEvent | BaseChatMessage) -> None:
        turn, source = self._turn, message.source
        if isinstance(message, ModelClientStreamingChunkEvent):
            self._settle()
            self._drafts.add(source)
            self._reply.say(message.content, source, source if self._is_team else None)
            return
        if message.id in turn.seen:
            if message.id in self._keys:  # a filter's copy of a message that it had passed on
                self._reply.revise(self._answer(message), self._keys[message.id])
            return
        turn.seen.add(message.id)
        match message:
            case ThoughtEvent(content=text):
                # If a filter has changed it, it is text only where no reasoning was met.
                is_text = all(thought == said for thought, said in turn.spoken.items())
                self._thoughts[source] = turn.spoken.get(text, text if is_text else "")
            case ToolCallRequestEvent(content=calls):
                self._settle()
                self._end_beside_calls(source)
                for call in calls:
                    if message.id not in turn.replayed or call.id not in turn.run.answers:
                        self._reply.call(as_call(call.id, call.name, call.arguments))
            case ToolCallExecutionEvent(content=results):
                for result in results:
                    self._unanswered.discard(result.call_id)
                    self._reply.result(result.call_id, result.content)
            case BaseChatMessage() if not isinstance(message, HandoffMessage):
                self._settle()
                self._keys[message.id] = self._end(source, self._answer(message))

    def close(self, paused: bool) -> None:
        self._settle()
        for call_id in self._unanswered:
            self._reply.result(call_id, TOOL_GONE)
        for source in list(self._thoughts) if paused else ():
            self._end_beside_calls(source)
        # The user answers for these too. A filter has yet to see them.
        for call in () if self._reply.held else self._turn.beside:
            is_unclear = any(c.id == call.id and c is not call for c in self._turn.waiting)
            if not (is_unclear or call.tool.endswith(UNFINISHED)):
                self._reply.call(call)
        for source in self._drafts:
            self._reply.end("", source)

    def _answer(self, message: Any) -> str:
        text = without_reasoning(message.to_text())
        self.output = message.content if isinstance(message, StructuredMessage) else text
        return text

    def _end_beside_calls(self, source: str) -> None:
        is_wrapped = any(source in names[1:] for names in self._inside.values())
        text = self._thoughts.get(source, "" if is_wrapped else None)  # a filter may have taken it
        self.output = text or self.output
        self._end(source, text)

    def _end(self, source: str, text: str | None) -> str:
        """An agent that wraps another may answer in its own name for what that one streamed."""
        names = self._inside.get(source, [source])
        key = next((name for name in names if name in self._drafts), None)
        self._reply.end(text, key or source, source if self._is_team and not key else None)
        self._drafts.discard(key or source)
        for name in names:
            self._thoughts.pop(name, None)
        return key or source

    def _settle(self) -> None:
        for call_id in self._unanswered & self._turn.settled.keys():
            self._unanswered.remove(call_id)
            self._reply.result(call_id, self._turn.settled[call_id])
