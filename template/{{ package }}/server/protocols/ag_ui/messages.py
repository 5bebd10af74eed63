"""A run's text, reasoning, tool calls and progress as AG-UI messages."""

import json
import uuid
from collections.abc import Iterable, Iterator, Sequence

from ag_ui import core as ag

from ...core.events import (
    Event,
    Progress,
    Reasoning,
    Replace,
    Speaker,
    Text,
    ToolCall,
    ToolResult,
)
from ..revisions import revised


class Messages:
    """Yields the events that build them, and keeps what the client then has, for a snapshot.

    Ids are never reused: a client would append to one.
    """

    def __init__(self, transcript: Sequence[ag.Message]) -> None:
        self._all = list(transcript)
        self._replies: list[ag.AssistantMessage] = []
        self._from_client: set[str] = set()
        self._pieces: list[str] = []
        self._thought: list[str] = []
        self._activities: dict[str, str] = {}
        self._speaker: str | None = None
        self._removed: set[str] = set()
        self._functions: dict[str, ag.FunctionCall] = {}

    def append(self, message: ag.Message) -> None:
        self._all.append(message)

    def begin_turn(self, from_client: set[str], resumed: Sequence[ToolCall]) -> None:
        """The results of the calls `from_client` came from it, and it must not get them back."""
        self._replies, self._from_client = [], from_client & {call.id for call in resumed}
        for call in resumed:  # show what ran, which an approver may have changed
            if function := self._functions.get(call.id):
                function.arguments = _arguments(call)

    def take(self, events: Iterable[Event]) -> None:
        """A whole turn, which the client gets only in a snapshot."""
        for event in events:
            list(self.add(event))
        list(self.end_turn())

    def snapshot(self) -> ag.BaseEvent:
        kept = (each for each in self._all if each.id not in self._removed)
        return ag.MessagesSnapshotEvent(messages=[message.model_copy() for message in kept])

    def add(self, event: Event) -> Iterator[ag.BaseEvent]:
        if isinstance(event, Text):
            yield from self._say(event.text)
        elif isinstance(event, Reasoning):
            yield from self._think(event.text)
        elif isinstance(event, Progress):
            yield ag.ActivitySnapshotEvent(
                message_id=self._activities.setdefault(event.id, str(uuid.uuid4())),
                activity_type="progress",
                content={"toolCallId": event.id, "message": event.message},
            )
        elif isinstance(event, Speaker):
            yield from self.end_turn()
            self._speaker = event.name
            yield ag.StepStartedEvent(step_name=event.name)
        elif isinstance(event, ToolCall):
            yield from self._close()
            yield from self._call(event)
        elif isinstance(event, ToolResult):
            yield from self._close()
            yield from self._result(event)
        elif isinstance(event, Replace):
            yield from self._close()
            self._revise(event.text)
            yield self.snapshot()

    def end_turn(self) -> Iterator[ag.BaseEvent]:
        """The agent's turn, or a speaker's."""
        yield from self._close()
        if self._speaker is not None:
            yield ag.StepFinishedEvent(step_name=self._speaker)
            self._speaker = None

    def _say(self, text: str) -> Iterator[ag.BaseEvent]:
        if not self._pieces:
            yield from self._close()
            reply = self._new_reply()
            reply.name = self._speaker
            yield ag.TextMessageStartEvent(message_id=reply.id, role="assistant", name=reply.name)
        self._pieces.append(text)
        yield ag.TextMessageContentEvent(message_id=self._replies[-1].id, delta=text)

    def _think(self, text: str) -> Iterator[ag.BaseEvent]:
        if not self._thought:
            yield from self._close()
            self._all.append(ag.ReasoningMessage(id=str(uuid.uuid4()), content=""))
            yield ag.ReasoningStartEvent(message_id=self._all[-1].id)
            yield ag.ReasoningMessageStartEvent(message_id=self._all[-1].id, role="reasoning")
        self._thought.append(text)
        yield ag.ReasoningMessageContentEvent(message_id=self._all[-1].id, delta=text)

    def _close(self) -> Iterator[ag.BaseEvent]:
        if self._thought:
            name = self._all[-1].id
            self._all[-1] = ag.ReasoningMessage(id=name, content="".join(self._thought))
            self._thought = []
            yield ag.ReasoningMessageEndEvent(message_id=name)
            yield ag.ReasoningEndEvent(message_id=name)
        if self._pieces:
            self._replies[-1].content, self._pieces = "".join(self._pieces), []
            yield ag.TextMessageEndEvent(message_id=self._replies[-1].id)

    def _new_reply(self) -> ag.AssistantMessage:
        reply = ag.AssistantMessage(id=str(uuid.uuid4()))
        self._replies.append(reply)
        self._all.append(reply)
        return reply

    def _call(self, call: ToolCall) -> Iterator[ag.BaseEvent]:
        is_open = self._replies and self._replies[-1] is self._all[-1]
        reply = self._replies[-1] if is_open else self._new_reply()
        function = ag.FunctionCall(name=call.tool, arguments=_arguments(call))
        self._functions[call.id] = function
        self._removed.discard(reply.id)
        reply.tool_calls = [*(reply.tool_calls or ()), ag.ToolCall(id=call.id, function=function)]
        yield ag.ToolCallStartEvent(
            tool_call_id=call.id, tool_call_name=call.tool, parent_message_id=reply.id
        )
        yield ag.ToolCallArgsEvent(tool_call_id=call.id, delta=function.arguments)
        yield ag.ToolCallEndEvent(tool_call_id=call.id)

    def _result(self, result: ToolResult) -> Iterator[ag.BaseEvent]:
        self._activities.pop(result.id, None)  # some models reuse call ids
        if result.id in self._from_client:
            self._from_client.remove(result.id)
            return
        name, text = str(uuid.uuid4()), result.result
        self._all.append(ag.ToolMessage(id=name, tool_call_id=result.id, content=text))
        yield ag.ToolCallResultEvent(message_id=name, tool_call_id=result.id, content=text)

    def _revise(self, text: str) -> None:
        """A reader that joined late may have had none of the text."""
        spoken = [each for each in self._replies if each.content is not None] or [self._new_reply()]
        texts = revised([reply.content or "" for reply in spoken], text)
        for reply, content in zip(spoken, texts, strict=True):
            reply.content = content
        self._removed -= {reply.id for reply in spoken}
        self._removed |= {reply.id for reply in spoken if not (reply.content or reply.tool_calls)}


def _arguments(call: ToolCall) -> str:
    return json.dumps(call.arguments, ensure_ascii=False)
