"""A run's text and tool calls as AG-UI messages."""

import json
import uuid
from collections.abc import Iterator, Sequence

from ag_ui import core as ag

from app.server.events import Event, Replace, Text, ToolCall, ToolResult
from app.server.protocols.revisions import revised


class Messages:
    """Yields the events that build them, and keeps what the client then has, for a snapshot.

    Ids are never reused: a client would append to one.
    """

    def __init__(self, transcript: Sequence[ag.Message]) -> None:
        self._all = list(transcript)
        self._replies: list[ag.AssistantMessage] = []
        self._from_client: set[str] = set()
        self._pieces: list[str] = []

    def begin_turn(self, from_client: set[str]) -> None:
        """The results of the calls `from_client` came from it, and it must not get them back."""
        self._replies, self._from_client = [], from_client

    def add(self, event: Event) -> Iterator[ag.BaseEvent]:
        if isinstance(event, Text):
            if not self._pieces:
                yield ag.TextMessageStartEvent(message_id=self._new_reply().id, role="assistant")
            self._pieces.append(event.text)
            yield ag.TextMessageContentEvent(message_id=self._replies[-1].id, delta=event.text)
        elif isinstance(event, ToolCall):
            yield from self.close()
            yield from self._call(event)
        elif isinstance(event, ToolResult):
            yield from self.close()
            yield from self._result(event)
        elif isinstance(event, Replace):
            yield from self.close()
            yield self._snapshot(event.text)

    def close(self) -> Iterator[ag.BaseEvent]:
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
        arguments = json.dumps(call.arguments, ensure_ascii=False)
        function = ag.FunctionCall(name=call.tool, arguments=arguments)
        reply.tool_calls = [*(reply.tool_calls or ()), ag.ToolCall(id=call.id, function=function)]
        yield ag.ToolCallStartEvent(
            tool_call_id=call.id, tool_call_name=call.tool, parent_message_id=reply.id
        )
        yield ag.ToolCallArgsEvent(tool_call_id=call.id, delta=arguments)
        yield ag.ToolCallEndEvent(tool_call_id=call.id)

    def _result(self, result: ToolResult) -> Iterator[ag.BaseEvent]:
        if result.id in self._from_client:
            self._from_client.remove(result.id)
            return
        name, text = str(uuid.uuid4()), result.result
        self._all.append(ag.ToolMessage(id=name, tool_call_id=result.id, content=text))
        yield ag.ToolCallResultEvent(message_id=name, tool_call_id=result.id, content=text)

    def _snapshot(self, text: str) -> ag.BaseEvent:
        spoken = [reply for reply in self._replies if reply.content is not None]
        texts = revised([reply.content or "" for reply in spoken], text)
        for reply, content in zip(spoken, texts, strict=True):
            reply.content = content
        removed = {reply.id for reply in spoken if not (reply.content or reply.tool_calls)}
        kept = [message.model_copy() for message in self._all if message.id not in removed]
        return ag.MessagesSnapshotEvent(messages=kept)
