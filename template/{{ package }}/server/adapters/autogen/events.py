"""AutoGen's messages as the turn's own events."""

from typing import Any

from autogen_agentchat.agents import UserProxyAgent
from autogen_agentchat.base import TaskResult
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
from pydantic_core import to_jsonable_python

from ...window.messages import UNFINISHED
from ..tool_calls import TOOL_GONE, as_call
from .agents import Node, is_a, speakers, wrapped
from .reasoning import without_reasoning
from .scope import Json, Scope


class Events:
    """Streamed text is a draft: it stays only as far as a whole message then bears it out.

    A filtered reply has no drafts. Its messages go by their ids, so that a filter can revise any.
    """

    def __init__(self, scope: Scope, root: Node, earlier: Json) -> None:
        """`earlier` is what `export` gave at the pause that this turn resumes."""
        self.output = earlier.get("output")
        """The last answer: its object or its text."""
        self._scope, self._reply = scope, scope.run.reply
        nodes = list(speakers(root))
        self._is_team = len(nodes) > 1
        self._inside = {n.name: [s.name for s in speakers(n)] for n in nodes if wrapped(n)}
        self._people = {"user", *(node.name for node in nodes if is_a(node, UserProxyAgent))}
        self._drafts: set[str] = set()
        self._thoughts: dict[str, ThoughtEvent] = {}
        self._keys = {key: key for key in self._reply.messages() if isinstance(key, str)}
        self._unanswered = {*scope.run.answers.decisions, *scope.run.answers.results}
        self._owed = self._unanswered | set(earlier.get("owed", ()))
        """Answered calls whose result has not come through the filters."""
        self.last_words = ""
        scope.seen.update(earlier.get("seen", ()))

    def add(self, message: BaseAgentEvent | BaseChatMessage | TaskResult) -> None:
        if isinstance(message, TaskResult):
            return self._finish(message)
        scope, source = self._scope, message.source
        if isinstance(message, ModelClientStreamingChunkEvent):
            self._settle()
            if not scope.is_filtered:
                self._drafts.add(source)
                self._reply.say(message.content, source, source if self._is_team else None)
            return None
        if message.id in scope.seen:
            return self._revise(message)
        scope.seen.add(message.id)
        match message:
            case ThoughtEvent():
                self._thoughts[source] = message
            case ToolCallRequestEvent(content=calls):
                self._settle()
                self._end_beside_calls(source, any(c.name in scope.handoffs for c in calls))
                is_repeat = scope.is_filtered or message.id in scope.replayed
                for call in calls:
                    if not (is_repeat and call.id in self._owed):
                        self._reply.call(as_call(call.id, call.name, call.arguments))
            case ToolCallExecutionEvent(content=results):
                for result in results:
                    self._result(result.call_id, result.content)
            case BaseChatMessage() if not isinstance(message, HandoffMessage):
                self._settle()
                self._end(source, self._answer(message), message.id)
        return None

    def close(self, paused: bool) -> None:
        self._settle()
        for call_id in self._unanswered:
            self._reply.result(call_id, TOOL_GONE)
        for source in list(self._thoughts) if paused else ():
            self._end_beside_calls(source)
        # The user answers for these too. In a held reply, a filter has yet to see them.
        for call in () if self._reply.held else self._scope.beside:
            is_unclear = any(c.id == call.id and c is not call for c in self._scope.waiting)
            if not (is_unclear or call.tool.endswith(UNFINISHED)):
                self._reply.call(call)
        for source in self._drafts:
            self._reply.end("", source)

    def export(self) -> Json:
        output = to_jsonable_python(self.output)
        return {"seen": sorted(self._scope.seen), "owed": sorted(self._owed), "output": output}

    def _revise(self, message: Any) -> None:
        """It is a helper's, a repeat after a pause, or a filter's copy of what it had passed on."""
        if isinstance(message, ToolCallExecutionEvent) and self._scope.is_filtered:
            for result in message.content:
                if result.call_id in self._owed:
                    self._result(result.call_id, result.content)
                self._reply.revise_result(result.call_id, result.content)
        elif key := self._keys.get(message.id):
            is_thought = isinstance(message, ThoughtEvent)
            text = self._aloud(message.content) if is_thought else self._answer(message)
            if self._scope.is_filtered or not is_thought:  # or else its key has moved on
                self._reply.revise(text, key)
            self.last_words = text

    def _finish(self, ending: TaskResult) -> None:
        """An agent may end on words that were left out as a helper's, or on a handoff."""
        last = ending.messages[-1] if ending.messages else None
        if isinstance(last, BaseChatMessage) and last.source not in self._people:
            is_handoff = isinstance(last, HandoffMessage)
            if last.id not in self._keys and not (is_handoff and self.output):
                self._end(last.source, self._answer(last), last.id)
        elif self.output is None:
            self.output = ending.stop_reason

    def _aloud(self, thought: str) -> str:
        spoken = self._scope.spoken
        if thought not in spoken:  # a filter changed it: it is text only if no reasoning was met
            return thought if all(each == said for each, said in spoken.items()) else ""
        is_unseen = self._scope.is_filtered and spoken[thought] not in thought
        return "" if is_unseen else spoken[thought]

    def _answer(self, message: Any) -> str:
        text = without_reasoning(message.to_text())
        self.output = message.content if isinstance(message, StructuredMessage) else text
        return text

    def _end_beside_calls(self, source: str, hands_off: bool = False) -> None:
        is_wrapped = any(source in names[1:] for names in self._inside.values())
        text, message_id = "" if is_wrapped else None, ""  # a filter may have taken it
        if thought := self._thoughts.get(source):
            # AutoGen does not count it as a reply, so a filter that let it by may not have looked.
            given, words = self._scope.asides.get(thought.id, (None, ""))
            is_unread = given is thought and words == thought.content and not hands_off
            text, message_id = "" if is_unread else self._aloud(thought.content), thought.id
        self.output = text or self.output
        self._end(source, text, message_id)

    def _end(self, source: str, text: str | None, message_id: str) -> None:
        """An agent that wraps another may answer in its own name for what that one streamed."""
        names = self._inside.get(source, [source])
        draft = next((name for name in names if name in self._drafts), None)
        key = self._keys[message_id] = message_id if self._scope.is_filtered else draft or source
        self._reply.end(text, key, source if self._is_team and not draft else None)
        self._drafts.discard(key)
        self.last_words = text or self.last_words
        for name in names:
            self._thoughts.pop(name, None)

    def _result(self, call_id: str, text: str) -> None:
        self._unanswered.discard(call_id)
        self._reply.result(call_id, text)
        if call_id in self._owed:
            self._owed.remove(call_id)
            self._reply.revise_result(call_id, text)

    def _settle(self) -> None:
        for call_id in self._unanswered & self._scope.settled.keys():
            self._unanswered.remove(call_id)
            self._reply.result(call_id, self._scope.settled[call_id])
